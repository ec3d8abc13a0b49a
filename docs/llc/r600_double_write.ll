; llc builds the vector with moves, and puts two that write one channel into the same ALU group.
; miscompiled-by: llc-22 -O2 cypress
target triple = "r600--"

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %skip) {
entry:
  %state = alloca [4 x i32], align 4, addrspace(5)
  %skipped = icmp ne i32 %skip, 0
  br i1 %skipped, label %join, label %fill

fill:
  store i32 1, ptr addrspace(5) %state
  %second = getelementptr i32, ptr addrspace(5) %state, i32 1
  store i32 2, ptr addrspace(5) %second
  %third = getelementptr i32, ptr addrspace(5) %state, i32 2
  store i32 3, ptr addrspace(5) %third
  %fourth = getelementptr i32, ptr addrspace(5) %state, i32 3
  store i32 4, ptr addrspace(5) %fourth
  %filled = load <4 x i32>, ptr addrspace(5) %state, align 4
  br label %join

join:
  %words = phi <4 x i32> [ %filled, %fill ], [ zeroinitializer, %entry ]
  %first = extractelement <4 x i32> %words, i32 0
  store i32 %first, ptr addrspace(1) %out
  ret void
}
