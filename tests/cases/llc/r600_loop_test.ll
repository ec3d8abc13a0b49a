; waveproof-fuzz: 1
; mismatch: work-item 0 has 0xda3c9e00 at byte 0, where 0xfffffff4 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_loop_test.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.r600.read.tidig.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v8 = getelementptr i8, ptr addrspace(1) %own.in, i32 40
  %v9 = load i32, ptr addrspace(1) %v8, align 4
  %v10 = and i32 %v9, 3
  %v15 = and i32 %a6, 2
  %v16 = icmp eq i32 %v15, 0
  br i1 %v16, label %loop12, label %middle14

loop12:
  %x11.0 = phi i32 [ 0, %entry ], [ %v31, %middle14 ]
  %v21 = xor i32 %a0, %item
  store i32 %v21, ptr addrspace(1) %own.out, align 4
  br label %middle14

middle14:
  %x11.1 = phi i32 [ %x11.0, %loop12 ], [ 0, %entry ]
  %v28 = getelementptr i8, ptr addrspace(1) %own.in, i32 64
  %v29 = load i32, ptr addrspace(1) %v28, align 4
  %v31 = add i32 %x11.1, 1
  %v32 = icmp ult i32 %x11.1, %v10
  br i1 %v32, label %loop12, label %exit13

exit13:
  %v37 = getelementptr i8, ptr addrspace(1) %own.out, i32 4
  store i32 %v29, ptr addrspace(1) %v37, align 4
  %v38 = getelementptr i8, ptr addrspace(1) %own.out, i32 8
  store i32 %a5, ptr addrspace(1) %v38, align 4
  %v39 = getelementptr i8, ptr addrspace(1) %own.out, i32 12
  store i32 %a0, ptr addrspace(1) %v39, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.r600.read.tidig.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 4, "bits"], [4, 4, "bits"], [8, 4, "bits"], [12, 4, "bits"]]]
; scalars: 00000000 0000feff f4ffffff 18000000 00e0ffff 03000000 00c0ffff 0000f8ff eb662b6f d57f4701
; input: 00000080 c6390000 000080ff fcff0100 ff000000 000000f0 0080ffff ffff0000 000000f8 0f000000 2e000000 00000080 6d010000 1f000000 00f0ff03 24e75fdc 0080ffff 96060000 a54ced6e 3d627505 1d000000 ffffffbf 81ffffff 80000000 c0ffffff 21000000 ffffff7f 0000f87f f6ffffff 1f000000 00fcffff 0100ffff
