; The sum of the numbers up to a work-item's id. docs/worked-proof.md follows its proof.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @sum(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %added, %loop ]
  %added = add i32 %total, %i
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %id
  br i1 %again, label %loop, label %done
done:
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %added, ptr addrspace(1) %slot
  ret void
}
