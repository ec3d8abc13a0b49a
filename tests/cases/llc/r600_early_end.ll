; waveproof-fuzz: 1
; mismatch: the simulator stopped: kernel k cannot run: nesting at 0x38: the program ends inside a branch or a loop
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_early_end.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.r600.read.tidig.x()
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v6 = and i32 %a5, 7
  switch i32 %v6, label %case4 [
    i32 2, label %case3
    i32 3, label %case4
    i32 5, label %case5
    i32 7, label %case4
    i32 6, label %case3
    i32 1, label %case5
    i32 4, label %case4
  ]

case3:
  %v10 = and i32 %a7, 1
  %v11 = icmp eq i32 %v10, 0
  %v12 = trunc i32 %a1 to i1
  %v13 = and i1 %v11, %v12
  br i1 %v13, label %continue8, label %stay9

continue8:
  ret void

stay9:
  %v14 = getelementptr i8, ptr addrspace(1) %in, i32 112
  %v15 = load i64, ptr addrspace(1) %v14, align 8
  br label %join2

case4:
  br label %join2

case5:
  br label %join2

join2:
  %x1.0 = phi i64 [ %v15, %stay9 ], [ 9402068, %case5 ], [ %a, %case4 ]
  store i64 %x1.0, ptr addrspace(1) %own.out, align 8
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.r600.read.tidig.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 8, "bits"]]]
; scalars: dd32f50f 00000000 2ff0f9a3 1531c188 0d000000 00000000 4cf50600 38000000 4ba25b0e 40000000
; input: 00000080 010000c0 0080ffff fdffffff ffffff00 9bb5c969 feffffff ffffffff f1ffffff ffffffff 10000000 00000000 000000f0 7f000000 c5a071c5 b2316e84 3f804200 00000000 f5ffffff ffffffff 00000100 00000000 6b2f5fd4 53f88226 1c000000 00000000 0f000000 00000000 7e5a1873 56cbfa49 00000040 00000000
