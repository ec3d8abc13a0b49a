; Replaces each number by its count of Collatz steps. Work-items leave the loop at different times.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @collatz(ptr addrspace(1) %numbers) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %numbers, i32 %item
  %start = load i32, ptr addrspace(1) %at
  br label %test

test:
  %n = phi i32 [ %start, %entry ], [ %next, %step ]
  %count = phi i32 [ 0, %entry ], [ %more, %step ]
  %goes.on = icmp ugt i32 %n, 1
  br i1 %goes.on, label %step, label %done

step:
  %odd = trunc i32 %n to i1
  %half = lshr i32 %n, 1
  %triple = mul i32 %n, 3
  %raised = add i32 %triple, 1
  %next = select i1 %odd, i32 %raised, i32 %half
  %more = add i32 %count, 1
  br label %test

done:
  store i32 %count, ptr addrspace(1) %at
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
