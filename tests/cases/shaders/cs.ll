; A histogram: LDS, a barrier, a private table and buffer atomics.
; scalars: 64 5 0 0 IN OUT
@shared = addrspace(3) global [64 x i32] poison

define amdgpu_cs void @main(i32 inreg %table, i32 inreg %salt, i64 inreg %unused,
                            ptr addrspace(8) inreg %in, ptr addrspace(8) inreg %out, i32 %id) {
  %private = alloca [8 x i32], addrspace(5)
  %offset = shl i32 %id, 4
  %four = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v4i32(ptr addrspace(8) %in, i32 %offset, i32 0, i32 0)
  %mixed = shufflevector <4 x i32> %four, <4 x i32> <i32 1, i32 2, i32 3, i32 4>,
      <8 x i32> <i32 0, i32 4, i32 1, i32 5, i32 2, i32 6, i32 3, i32 7>
  store volatile <8 x i32> %mixed, ptr addrspace(5) %private, align 4
  %first = extractelement <4 x i32> %four, i32 0
  %sum = add i32 %first, %salt
  %index = and i32 %sum, 7
  %entry = getelementptr i32, ptr addrspace(5) %private, i32 %index
  %picked = load volatile i32, ptr addrspace(5) %entry
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %picked, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %half = lshr i32 %id, 1
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %half
  %value = load i32, ptr addrspace(3) %other
  %bin = and i32 %value, 60
  %ignored = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 1, ptr addrspace(8) %out, i32 %bin, i32 0, i32 0)
  %old = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.umax.i32(i32 %value, ptr addrspace(8) %out, i32 %offset, i32 64, i32 0)
  %again = add i32 %old, %value
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %again, ptr addrspace(8) %out, i32 %offset, i32 68, i32 2)
  ret void
}
