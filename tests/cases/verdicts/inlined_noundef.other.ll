; Right code for inlined_noundef.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  %i = and i32 %x, 3
  store i32 %i, ptr addrspace(1) %o
  ret void
}
