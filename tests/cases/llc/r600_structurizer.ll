; waveproof-fuzz: 1
; crash: LLVM: a crash while running pass 'AMDGPU Control Flow Graph structurizer Pass'
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_structurizer.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.r600.read.tidig.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v4 = and i32 %a6, 3
  br label %loop6

loop6:
  %x5.0 = phi i32 [ 0, %entry ], [ %v20, %stay11 ]
  %v12 = getelementptr i8, ptr addrspace(1) %own.in, i32 100
  %v13 = load i32, ptr addrspace(1) %v12, align 4
  %v14 = icmp sgt i32 %a0, %v13
  %v15 = getelementptr i8, ptr addrspace(1) %own.in, i32 96
  %v16 = load i32, ptr addrspace(1) %v15, align 4
  %v17 = icmp uge i32 %item, %v16
  %v18 = and i1 %v14, %v17
  br i1 %v18, label %continue10, label %stay11

continue10:
  ret void

stay11:
  %v20 = add i32 %x5.0, 1
  %v21 = icmp ult i32 %x5.0, %v4
  br i1 %v21, label %loop6, label %exit7

exit7:
  store i32 1762928391, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.r600.read.tidig.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 16, [[0, 4, "bits"]]]
; scalars: 10384d4e a0c70000 952f2b58 f9c36001 2b379b41 00008000 02000000 00000080 6a48bd80 00f80100
; input: 81ffffff 69070000 00000300 80000000 931573ff 00000700 0000c0ff 5a56bd06 80ffffff f9ffffff aac81200 000000ff feff0000 2ee0f86c fffeffff 31000000 14000000 a4e27bbe 0f236d9c f7f19d01 80010000 02000000 0080ffff 00fe0000 010000c0 823102d7 feffffff ffff7f00 3f000000 c88b9037 ffff7fff 0f000000
