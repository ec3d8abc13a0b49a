; Wrong code for bounded_unreached_store.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  %d = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %dp = getelementptr i8, ptr addrspace(4) %d, i32 4
  %w = load i16, ptr addrspace(4) %dp, align 4
  %e = icmp ule i16 %w, 1024
  %g = icmp ugt i16 %w, 512
  br i1 %g, label %s, label %end
s:
  store i32 4, ptr addrspace(1) %o
  br label %end
end:
  ret void
}
