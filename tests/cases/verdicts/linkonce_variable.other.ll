; Wrong code for linkonce_variable.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  store i32 0, ptr addrspace(1) %o
  ret void
}
