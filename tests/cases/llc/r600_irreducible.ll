; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: IRREDUCIBLE_CFG
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_irreducible.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.r600.read.tidig.x()
  %own.out = getelementptr [32 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %in, i32 120
  %v2 = load <2 x i32>, ptr addrspace(1) %v1, align 8
  %v4 = trunc i32 %a6 to i1
  %v10 = icmp ne i32 %a5, %a1
  br i1 %v10, label %loop7, label %middle9

loop7:
  %x3.0 = phi <2 x i32> [ %v2, %entry ], [ %v28, %stay20 ]
  %x5.0 = phi i1 [ %v4, %entry ], [ %x5.1, %stay20 ]
  %x6.0 = phi i32 [ 0, %entry ], [ %v30, %stay20 ]
  %v14 = freeze <2 x i32> %x3.0
  store <2 x i32> %v14, ptr addrspace(1) %own.out, align 8
  br label %middle9

middle9:
  %x5.1 = phi i1 [ %x5.0, %loop7 ], [ %v4, %entry ]
  %x6.1 = phi i32 [ %x6.0, %loop7 ], [ 0, %entry ]
  %v21 = getelementptr i8, ptr addrspace(1) %in, i32 32
  %v22 = load i32, ptr addrspace(1) %v21, align 4
  %v23 = icmp eq i32 %v22, %a5
  %v24 = getelementptr i8, ptr addrspace(1) %in, i32 96
  %v25 = load i32, ptr addrspace(1) %v24, align 4
  %v26 = trunc i32 %v25 to i1
  %v27 = and i1 %v23, %v26
  br i1 %v27, label %break19, label %stay20

break19:
  ret void

stay20:
  %v28 = bitcast i64 %a to <2 x i32>
  %v30 = add i32 %x6.1, 1
  %v31 = icmp ult i32 %x6.1, 2
  br i1 %v31, label %loop7, label %exit8

exit8:
  %v35 = getelementptr i8, ptr addrspace(1) %own.out, i32 8
  store <2 x i32> %v28, ptr addrspace(1) %v35, align 8
  %v36 = zext i1 %x5.1 to i8
  %v37 = getelementptr i8, ptr addrspace(1) %own.out, i32 16
  store i8 %v36, ptr addrspace(1) %v37, align 1
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.r600.read.tidig.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 32, [[0, 8, "bits"], [8, 8, "bits"], [16, 1, "bits"]]]
; scalars: 3354ac9a 96010000 41000000 00000080 18000000 00000080 26000000 7fffffff 01000000 1b030000
; input: 00000080 855a0000 01010000 f3ffffff 00e0ffff 00000000 0000ff01 16982300 10000000 393e0000 0000000f ffff7fff 000000ff fdffffff 02000000 ffff7fff 000080ff 10000000 7f370000 c7fcc276 81000000 000000c0 1f000000 7fbd0200 000000f8 517c674b ffffff00 0080ffff d2070200 010000ff 00000200 010cda33
