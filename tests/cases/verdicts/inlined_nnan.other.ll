; Right code for inlined_nnan.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x)  {
  store i32 0, ptr addrspace(1) %o
  ret void
}
