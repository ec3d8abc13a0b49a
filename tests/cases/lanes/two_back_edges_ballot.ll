; All four lanes reach the exit together, though they leave the loop in different trips.
; threads: 4
; in: 00000000 00000000 00000000 00000000
; out: 0000000f 0000000f 0000000f 0000000f
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %log, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %log, i32 %t
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ], [ %next, %skip ]
  %next = add i32 %i, 1
  %ready = icmp uge i32 %i, %t
  br i1 %ready, label %body, label %skip
body:
  store i32 1, ptr addrspace(1) %mine
  %more = icmp ult i32 %i, 1
  br i1 %more, label %head, label %exit
skip:
  store i32 2, ptr addrspace(1) %mine
  br label %head
exit:
  %all = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %all, ptr addrspace(1) %to
  ret void
}
