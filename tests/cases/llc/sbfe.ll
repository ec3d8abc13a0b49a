; waveproof-fuzz: 1
; mismatch: work-item 1 has 0x00000001 at byte 0, where 0x00020000 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/sbfe.ll
; settings: {"mcpu": "gfx1030", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 120
  %v2 = load i32, ptr addrspace(1) %v1, align 4
  %v3 = call i32 @llvm.amdgcn.sbfe.i32(i32 %item, i32 %v2, i32 -1616866444)
  %v4 = getelementptr i8, ptr addrspace(1) %own.in, i32 56
  %v5 = load i32, ptr addrspace(1) %v4, align 4
  %v6 = and i32 %v5, 31
  %v7 = shl i32 %v3, %v6
  store i32 %v7, ptr addrspace(1) %own.out, align 4
  ret void
}

declare i32 @llvm.amdgcn.sbfe.i32(i32, i32, i32)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 2, 16, [[0, 4, "bits"]]]
; scalars: 69105574 16ab8c89 010080bf 010080ff f2010000 3b000000 0000004f 010080bf fffffffe a1000000
; input: 01010000 0000fc0f 0000004f 0000005f 00007f43 ffff7fff f0031207 61b83895 00f0ff0f a01c0000 01000000 784f8fc2 000020c0 40bd1aed 1bbaa9c2 01000080 5b5768c1 ffff7f80 2f3c4c8e 25d5e5c1 fdffffff 00000001 00000001 11000000 ce2af541 0000c0ff ffff7fff 64f969e6 ffff7fbf 00000000 ffffffbf 00000000
; input: 01000000 07000000 37f30a01 40000000 0e06a5c2 00000000 ffff7fff 00000080 04000000 0000c0ff 00000010 00000080 00008000 000080ff 11000000 103fa39b 01000001 02000000 acc808a0 feffffff ffff7f7f 0000c03f 01000080 4ef61fd5 b6507142 640eb742 01008040 ffff7f40 ffff7e43 0100804b 00000000 000080cb
