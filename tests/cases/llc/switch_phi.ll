; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x15a8679c00000002 at byte 0, where 0x00000004ff000000 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/switch_phi.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %in, i32 56
  %v2 = load <2 x i32>, ptr addrspace(1) %v1, align 8
  %v4 = trunc i32 %a4 to i1
  %v10 = getelementptr i8, ptr addrspace(1) %in, i32 32
  %v11 = load i32, ptr addrspace(1) %v10, align 4
  %v12 = and i32 %v11, 7
  switch i32 %v12, label %case7 [
    i32 7, label %case7
    i32 1, label %case8
    i32 5, label %case9
    i32 6, label %case7
    i32 4, label %case8
    i32 2, label %case9
  ]

case7:
  br label %join6

case8:
  br label %join6

case9:
  %v19 = trunc i32 %a4 to i1
  br label %join6

join6:
  %x3.0 = phi <2 x i32> [ %v2, %case7 ], [ %v2, %case8 ], [ <i32 2, i32 363358108>, %case9 ]
  %x5.0 = phi i1 [ %v4, %case7 ], [ false, %case8 ], [ %v19, %case9 ]
  store <2 x i32> %x3.0, ptr addrspace(1) %own.out, align 8
  %v22 = zext i1 %x5.0 to i8
  %v23 = getelementptr i8, ptr addrspace(1) %own.out, i32 8
  store i8 %v22, ptr addrspace(1) %v23, align 1
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 16, [[0, 8, "bits"], [8, 1, "bits"]]]
; scalars: 00000000 000000f0 dc55f81f ffff7f00 beaa294e 02000000 038ba014 1c010000 00c0ffff 98e9a37e
; input: 7fffffff 0d000000 eca21100 feffffff 26000000 8fa0de17 02000000 00000000 7fffffff ffffffff 2a000000 01800000 0d28b7bd 48780000 000000ff 04000000 fdffffff ffffffff 00000040 00000000 9187ac1d c040764f 0000ffff e4720200 ffff7fff 0000ffff 00000040 80ffffff ffffffff ffffff7f 30000000 00000000
