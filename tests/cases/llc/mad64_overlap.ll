; waveproof-fuzz: 1
; illegal: mad64-overlap: `v_mad_u64_u32 v[1:2], null, s13, 5, v[0:1]` at 0x24 has v1 as both source and destination, which gfx1100 gets wrong; choose another destination
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/mad64_overlap.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 5
  %id = add i32 %first, %item
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %id
  %own.out = getelementptr [48 x i8], ptr addrspace(1) %out, i32 %id
  %v1 = getelementptr i8, ptr addrspace(1) %in, i32 44
  %v2 = load i32, ptr addrspace(1) %v1, align 4
  %v4 = getelementptr i8, ptr addrspace(1) %in, i32 4
  %v5 = load i32, ptr addrspace(1) %v4, align 4
  %v12 = and i32 %a7, 7
  switch i32 %v12, label %case11 [
    i32 0, label %case9
    i32 2, label %case10
    i32 4, label %case11
    i32 6, label %case10
    i32 1, label %case11
  ]

case9:
  %v16 = and i32 %item, 7
  %v17 = getelementptr inbounds [4 x i8], ptr addrspace(1) %in, i32 %v16
  %v18 = getelementptr i8, ptr addrspace(1) %v17, i32 32
  %v19 = load i32, ptr addrspace(1) %v18, align 4
  %v20 = getelementptr i8, ptr addrspace(1) %in, i32 76
  %v21 = load i32, ptr addrspace(1) %v20, align 4
  store i32 %v19, ptr addrspace(1) %own.out, align 4
  br label %join8

case10:
  %v25 = getelementptr i8, ptr addrspace(1) %in, i32 124
  %v26 = load i32, ptr addrspace(1) %v25, align 4
  %v27 = getelementptr i8, ptr addrspace(1) %own.in, i32 124
  %v28 = load i32, ptr addrspace(1) %v27, align 4
  br label %join8

case11:
  br label %join8

join8:
  %x3.0 = phi i32 [ %a4, %case9 ], [ 1073741824, %case10 ], [ %a7, %case11 ]
  %x6.0 = phi i32 [ %a4, %case9 ], [ %v26, %case10 ], [ %v5, %case11 ]
  %x7.0 = phi i32 [ %v21, %case9 ], [ %v28, %case10 ], [ 967319, %case11 ]
  %v35 = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %a2, i32 1277908710)
  %v36 = extractvalue { i32, i1 } %v35, 1
  %v37 = extractvalue { i32, i1 } %v35, 0
  %v40 = and i32 %a1, 31
  %v41 = call i32 @llvm.ushl.sat.i32(i32 %a0, i32 %v40)
  %v42 = xor i32 %a4, -1
  %v43 = and i32 %v42, %a6
  %v44 = getelementptr i8, ptr addrspace(1) %own.out, i32 4
  store i32 %v2, ptr addrspace(1) %v44, align 4
  %v45 = getelementptr i8, ptr addrspace(1) %own.out, i32 8
  store i32 %x3.0, ptr addrspace(1) %v45, align 4
  %v46 = getelementptr i8, ptr addrspace(1) %own.out, i32 12
  store i32 %x6.0, ptr addrspace(1) %v46, align 4
  %v47 = getelementptr i8, ptr addrspace(1) %own.out, i32 16
  store i32 %x7.0, ptr addrspace(1) %v47, align 4
  %v48 = zext i1 %v36 to i8
  %v49 = getelementptr i8, ptr addrspace(1) %own.out, i32 20
  store i8 %v48, ptr addrspace(1) %v49, align 1
  %v50 = getelementptr i8, ptr addrspace(1) %own.out, i32 24
  store i32 %v37, ptr addrspace(1) %v50, align 4
  %v51 = getelementptr i8, ptr addrspace(1) %own.out, i32 28
  store i32 %v41, ptr addrspace(1) %v51, align 4
  %v52 = getelementptr i8, ptr addrspace(1) %own.out, i32 32
  store i32 %v43, ptr addrspace(1) %v52, align 4
  ret void
}

declare noundef i32 @llvm.amdgcn.workgroup.id.x()
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)
declare i32 @llvm.ushl.sat.i32(i32, i32)
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 48, [[0, 4, "bits"], [4, 4, "bits"], [8, 4, "bits"], [12, 4, "bits"], [16, 4, "bits"], [20, 1, "bits"], [24, 4, "bits"], [28, 4, "bits"], [32, 4, "bits"]]]
; scalars: 0000007c 00000000 000000fe 129c2c01 24000000 8d590000 010000ff 0000f003 e06120f5 ffffff7f
; input: 1b000000 485f179a 0000c003 01000001 feffffff ff1f0000 9c3afeba 0000c0ff 00010000 80ffffff fcffffff 3d000000 47000000 887765a6 0a000000 d2f07ff7 01000100 00800000 56afd386 f0ffffff 00c0ff00 efffffff 81ffffff 00000001 bafac79f 8f6077b8 44ce56fa 000080ff 3b000000 80000000 b0b1764f 7e300400
