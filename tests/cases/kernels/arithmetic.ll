; Floats, 64-bit integers, a division and an atomic, on both sides of a divergent branch.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [2 x i32], ptr addrspace(1) %in, i32 %t
  %pair = load i64, ptr addrspace(1) %src, align 8
  %x = trunc i64 %pair to i32
  %f = sitofp i32 %x to float
  %positive = fcmp ogt float %f, 3.0
  br i1 %positive, label %floats, label %integers

floats:
  %scaled = fmul float %f, 0.375
  %moved = fsub float 1.5, %scaled
  %bits = bitcast float %moved to i32
  %a = zext i32 %bits to i64
  br label %join

integers:
  %odd = or i32 %t, 1
  %quotient = udiv i32 %x, %odd
  %q = zext i32 %quotient to i64
  %shifted = shl i64 %pair, 7
  %b = add i64 %shifted, %q
  br label %join

join:
  %r = phi i64 [ %a, %floats ], [ %b, %integers ]
  %slot = add i32 %t, 1
  %dst = getelementptr i64, ptr addrspace(1) %out, i32 %slot
  store i64 %r, ptr addrspace(1) %dst, align 8
  %old = atomicrmw add ptr addrspace(1) %out, i32 %x monotonic
  ret void
}
