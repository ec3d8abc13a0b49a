; A tree reduction in LDS. llc merges the two barriers into one, and waits for the store before it
; only on the way into the loop.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(3) %sums, i32 %half) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) %sums, i32 %t
  store i32 %t, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %none = icmp eq i32 %half, 0
  br i1 %none, label %done, label %loop
loop:
  %gap = phi i32 [ %half, %entry ], [ %next, %meet ]
  %adds = icmp ugt i32 %gap, %t
  br i1 %adds, label %add, label %meet
add:
  %far = getelementptr i32, ptr addrspace(3) %own, i32 %gap
  %a = load i32, ptr addrspace(3) %far
  %b = load i32, ptr addrspace(3) %own
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(3) %own
  br label %meet
meet:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %next = lshr i32 %gap, 1
  %last = icmp eq i32 %next, 0
  br i1 %last, label %done, label %loop
done:
  %total = load i32, ptr addrspace(3) %sums
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %total, ptr addrspace(1) %to
  ret void
}
