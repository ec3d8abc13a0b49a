; Right code for inbounds.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  %i = and i32 %x, 7
  store i32 %i, ptr addrspace(1) %o
  ret void
}
