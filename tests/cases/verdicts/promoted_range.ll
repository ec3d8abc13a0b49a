; The load's promise holds though its alloca becomes a value.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  %a = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %a
  %i = load i32, ptr addrspace(5) %a, !range !{i32 0, i32 4
}
  store i32 %i, ptr addrspace(1) %o
  ret void
}
