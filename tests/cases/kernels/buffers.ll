; Masked and partly out-of-range accesses through buffer resources.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 0, i64 168, i32 822243328)
  %to = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %out, i16 0, i64 1024, i32 822243328)
  %own = shl i32 %t, 2
  %further = add i32 %own, 8
  %pair = call <2 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v2i32(ptr addrspace(8) %from, i32 %further, i32 0, i32 0)
  %a = extractelement <2 x i32> %pair, i32 0
  %b = extractelement <2 x i32> %pair, i32 1
  %wanted = icmp ult i32 %a, %b
  %masked = select i1 %wanted, i32 %own, i32 -2147483648
  %half = call i16 @llvm.amdgcn.raw.ptr.buffer.load.i16(ptr addrspace(8) %from, i32 %masked, i32 4, i32 0)
  %wide = sext i16 %half to i32
  %sum = add i32 %wide, %b
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %sum, ptr addrspace(8) %to, i32 %masked, i32 0, i32 0)
  %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 %a, ptr addrspace(8) %to, i32 %own, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %old, ptr addrspace(8) %to, i32 %own, i32 256, i32 0)
  ret void
}
