; DPP moves the second source of v_subrev, so this move must not be folded into one.
; threads: 4
; in: 00000064 000007d0 00007530 00061a80 00000001 00000002 00000003 00000004
; out: 00000062 000007cf 0000752c 00061a7d

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %mine = load i32, ptr addrspace(1) %src
  %src2 = getelementptr i32, ptr addrspace(1) %src, i32 4
  %cost = load i32, ptr addrspace(1) %src2
  %partner = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %cost, i32 177, i32 15, i32 15, i1 true)
  %left = sub i32 %mine, %partner
  store i32 %left, ptr addrspace(1) %dst
  ret void
}

declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
declare i32 @llvm.amdgcn.workitem.id.x()
