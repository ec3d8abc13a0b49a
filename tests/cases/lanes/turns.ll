; In each trip the first lane that is left leaves the loop, with all that agree with it.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %x = load i32, ptr addrspace(1) %src
  %key = and i32 %x, 3
  br label %loop
loop:
  %seen = phi i32 [ 0, %entry ], [ %more, %latch ]
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %key)
  %agrees = icmp eq i32 %first, %key
  br i1 %agrees, label %turn, label %latch
turn:
  %odd = trunc i32 %t to i1
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 %odd)
  %high = lshr i64 %lanes, 13
  %word = trunc i64 %high to i32
  br label %latch
latch:
  %got = phi i32 [ %first, %loop ], [ %word, %turn ]
  %more = add i32 %seen, %got
  br i1 %agrees, label %done, label %loop
done:
  %lead = call i32 @llvm.amdgcn.readlane.i32(i32 %more, i32 2)
  %r = xor i32 %more, %lead
  store i32 %r, ptr addrspace(1) %dst
  ret void
}
