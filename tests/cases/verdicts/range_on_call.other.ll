; Right code for range_on_call.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %j = and i32 %i, 3
  %p = getelementptr i32, ptr addrspace(1) %o, i32 %j
  store i32 %j, ptr addrspace(1) %p
  ret void
}
