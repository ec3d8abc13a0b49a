; Sums and shifts by DPP, a swizzle and a permute, of which some lanes pass a part by.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %x = load i32, ptr addrspace(1) %src
  %pair = call i32 @llvm.amdgcn.update.dpp.i32(i32 poison, i32 %x, i32 177, i32 15, i32 15, i1 true)
  %sum = add i32 %x, %pair
  %low = and i32 %x, 3
  %skips = icmp eq i32 %low, 0
  br i1 %skips, label %join, label %some
some:
  %left = call i32 @llvm.amdgcn.update.dpp.i32(i32 %t, i32 %sum, i32 274, i32 13, i32 7, i1 false)
  %far = call i32 @llvm.amdgcn.ds.swizzle(i32 %left, i32 8223)
  %mixed = xor i32 %far, %left
  br label %join
join:
  %y = phi i32 [ %sum, %entry ], [ %mixed, %some ]
  %other = xor i32 %t, 5
  %address = shl i32 %other, 2
  %pulled = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %y)
  %r = sub i32 %y, %pulled
  store i32 %r, ptr addrspace(1) %dst
  ret void
}
