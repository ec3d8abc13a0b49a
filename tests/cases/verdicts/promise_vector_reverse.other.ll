; Wrong code for promise_vector_reverse.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x, i32 %y) {
  %v0 = insertelement <2 x i32> poison, i32 %x, i32 0
  %v1 = insertelement <2 x i32> %v0, i32 %y, i32 1
  %s = add nuw <2 x i32> %v1, <i32 -16, i32 0>
  %r = call <2 x i32> @llvm.vector.reverse.v2i32(<2 x i32> %s)
  %i = extractelement <2 x i32> %r, i32 0
  %p = getelementptr i8, ptr addrspace(1) %out, i32 %i
  %big = icmp uge i32 %x, 16
  %b = zext i1 %big to i8
  store i8 0, ptr addrspace(1) %p
  ret void
}
