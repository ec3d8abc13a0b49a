; The variable lies in another object.
; must: compile gfx1100 -> refused
target triple = "amdgcn-amd-amdhsa"
@a = available_externally addrspace(1) global i32 0
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  store i32 %x, ptr addrspace(1) @a
  ret void
}
