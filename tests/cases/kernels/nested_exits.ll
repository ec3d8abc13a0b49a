; Nested divergent loops, an early return, and a truth value that is carried round a loop.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %x = load i32, ptr addrspace(1) %src
  %trips = and i32 %x, 7
  %none = icmp eq i32 %trips, 5
  br i1 %none, label %leave, label %outer

outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %hash = phi i32 [ %x, %entry ], [ %mixed, %latch ]
  %flag = phi i1 [ false, %entry ], [ %flipped, %latch ]
  br label %inner

inner:
  %j = phi i32 [ %i, %outer ], [ %j.next, %step ]
  %h = phi i32 [ %hash, %outer ], [ %h.next, %step ]
  %low = and i32 %h, 31
  %found = icmp eq i32 %low, 9
  br i1 %found, label %early, label %step

step:
  %times = mul i32 %h, 37
  %h.next = add i32 %times, %j
  %j.next = add i32 %j, 1
  %again = icmp ult i32 %j.next, %trips
  br i1 %again, label %inner, label %latch

latch:
  %odd = trunc i32 %h.next to i1
  %flipped = xor i1 %flag, %odd
  %mixed = xor i32 %h.next, %t
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i.next, %trips
  br i1 %more, label %outer, label %done

early:
  store i32 %j, ptr addrspace(1) %dst
  br label %leave

done:
  %r = select i1 %flipped, i32 %mixed, i32 %i
  store i32 %r, ptr addrspace(1) %dst
  br label %leave

leave:
  ret void
}
