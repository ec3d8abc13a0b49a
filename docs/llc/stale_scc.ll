; The select of %last reads SCC after the comparison that set it was deleted.
; With %n = 4 the inner loop runs off its buffer.
; miscompiled-by: llc-22 -O2 gfx942
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %t64 = zext i32 %t to i64
  %n = load i64, ptr addrspace(1) %in
  %base = getelementptr i32, ptr addrspace(1) %in, i64 %t64
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %row, label %done

row:
  %k = phi i64 [ 1, %entry ], [ %k2, %put ]
  %before = phi i64 [ 0, %entry ], [ %k, %put ]
  %empty = icmp sgt i64 %k, %n
  %last = select i1 %empty, i64 %before, i64 %n
  br i1 %empty, label %put, label %add

add:
  %j = phi i64 [ %k, %row ], [ %j2, %add ]
  %sum = phi i32 [ 0, %row ], [ %sum2, %add ]
  %j2 = add i64 %j, 1
  %p = getelementptr i32, ptr addrspace(1) %base, i64 %j2
  %x = load i32, ptr addrspace(1) %p
  %sum2 = add i32 %sum, %x
  %end = icmp eq i64 %j, %last
  br i1 %end, label %put, label %add

put:
  %total = phi i32 [ 0, %row ], [ %sum2, %add ]
  %at = add i64 %before, %t64
  %q = getelementptr i32, ptr addrspace(1) %out, i64 %at
  store i32 %total, ptr addrspace(1) %q
  %k2 = add i64 %k, 1
  %stop = icmp eq i64 %k, %n
  br i1 %stop, label %done, label %row

done:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
