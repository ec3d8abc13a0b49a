; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x7a58 at byte 2, where 0x80ea is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/short_load.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v7 = getelementptr i8, ptr addrspace(1) %own.in, i32 20
  %v8 = load i16, ptr addrspace(1) %v7, align 2
  %v9 = icmp uge i16 %v8, 28
  br i1 %v9, label %arm5, label %arm6

arm5:
  br label %join4

arm6:
  %v12 = getelementptr i8, ptr addrspace(1) %own.in, i32 28
  %v13 = load i16, ptr addrspace(1) %v12, align 2
  br label %join4

join4:
  %x3.0 = phi i16 [ 2, %arm5 ], [ %v13, %arm6 ]
  %v15 = getelementptr i8, ptr addrspace(1) %in, i32 106
  %v16 = load i16, ptr addrspace(1) %v15, align 2
  %v17 = freeze i16 %v16
  store i16 %x3.0, ptr addrspace(1) %own.out, align 2
  %v18 = getelementptr i8, ptr addrspace(1) %own.out, i32 2
  store i16 %v17, ptr addrspace(1) %v18, align 2
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 2, "bits"], [2, 2, "bits"]]]
; scalars: 0180ffff ffffffff 01003800 1c000101 393c5f0b 01800100 eee80100 e0010000 7fffaa97 0c000100
; input: 03000000 20f8b82a 9d9164be 0d000000 fffef0ff ffff0800 12000000 00000080 6ffef161 1c000000 11000000 80000000 19001e00 000f0e00 48c4b66d b4000000 ffffff7f 6f798439 feffffff bfffffff 0080ff1f 81000000 935e0080 1f005102 1d00c23c 1e018000 7983ea80 f34d0000 2d00bfff 0500150d 0000f0ff 01000040
