; Wrong code for unused_variable.ll.
target triple = "amdgcn-amd-amdhsa"
@z = linkonce_odr protected addrspace(1) externally_initialized global i32 4
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  ret void
}
