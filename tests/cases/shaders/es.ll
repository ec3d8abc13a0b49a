; A loop that lanes leave at different times, with a store in each trip.
; scalars: IN OUT
define amdgpu_es void @main(ptr addrspace(8) inreg %in, ptr addrspace(8) inreg %out, i32 %id) {
entry:
  %byte = call i8 @llvm.amdgcn.raw.ptr.buffer.load.i8(ptr addrspace(8) %in, i32 %id, i32 0, i32 0)
  %low = and i8 %byte, 3
  %last = zext i8 %low to i32
  %row = shl i32 %id, 4
  br label %loop
loop:
  %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
  %state = phi i32 [ %id, %entry ], [ %hashed, %loop ]
  %scaled = mul i32 %state, 1664525
  %hashed = add i32 %scaled, %trip
  %column = shl i32 %trip, 2
  %offset = add i32 %row, %column
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %hashed, ptr addrspace(8) %out, i32 %offset, i32 0, i32 0)
  %next = add i32 %trip, 1
  %more = icmp ult i32 %trip, %last
  br i1 %more, label %loop, label %done
done:
  ret void
}
