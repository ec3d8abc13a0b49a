; The table lies in .text, which is fetch buffer 2. Once the loop's address is a phi, llc no longer
; sees that it points into the table, and fetches from buffer 1, which is global memory.
; miscompiled-by: llc-22 -O2 cypress
target triple = "r600--"

@table = internal addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %last = and i32 %n, 3
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %place = getelementptr inbounds i32, ptr addrspace(4) @table, i32 %i
  %word = load i32, ptr addrspace(4) %place
  %more = add i32 %sum, %word
  %next = add nuw nsw i32 %i, 1
  %done = icmp eq i32 %i, %last
  br i1 %done, label %exit, label %loop

exit:
  store i32 %more, ptr addrspace(1) %out
  ret void
}
