; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x000000004f00090000000000 at byte 0, where 0xba8e4f000900000000000000 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/i48_constant.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = shl <2 x i48> <i48 -140737488355328, i48 130543623536649>, splat (i48 8)
  store <2 x i48> %v1, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 12, "bits"]]]
; scalars: 00000000 00000000 00010000 1ceb0700 000000ff 35000000 0c000000 b3fad63a 06fa6549 0000f8ff
; input: feffff0f 00800000 b7800000 19000000 9fec3e01 fe3f0000 efffffff ffffffff 00000000 0000ffff 7b6a062c 791ecbe1 0f000000 697a0000 feffffff 000000e0 ffffffff ffffffff 01000000 8c422800 ed9f5609 37000000 010000c0 0000ffff 010000c0 feffffff 23000000 a798d74b efffffff 22000000 000000fe fffffffe
