; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x000000ffffff at byte 0, where 0x000000000002 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/urem24.ll
; settings: {"mcpu": "gfx1030", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 70
  %id = add i32 %first, %item
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %id
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %id
  %v1 = trunc i32 %item to i1
  %v2 = getelementptr i8, ptr addrspace(1) %own.in, i32 38
  %v3 = load i48, ptr addrspace(1) %v2, align 2
  %v4 = getelementptr i8, ptr addrspace(1) %own.in, i32 42
  %v5 = load i48, ptr addrspace(1) %v4, align 2
  %v6 = select i1 %v1, i48 %v3, i48 %v5
  %v7 = lshr i48 %v6, 24
  %v8 = getelementptr i8, ptr addrspace(1) %own.in, i32 24
  %v9 = load i48, ptr addrspace(1) %v8, align 2
  %v10 = lshr i48 %v9, 24
  %v11 = or i48 %v10, 1
  %v12 = urem i48 %v7, %v11
  store i48 %v12, ptr addrspace(1) %own.out, align 2
  ret void
}

declare noundef i32 @llvm.amdgcn.workgroup.id.x()
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 6, "bits"]]]
; scalars: 000000f8 07000000 00000000 00ffffff e1ffffff ffffffff fdffffff 000e0000 00ff0700 01000000
; input: 00e0ffff 0a000000 24000000 0000fcff 01000000 00000080 61da1f03 00000000 bfffffff ffffffff 4b26c6e4 000000e0 41000000 00000080 3f000000 00000080 528a6452 01000080 4c939c23 b0ecbe06 010000ff 15000000 4f0b2b58 eb080000 22000000 010080ff 00000070 03000000 00000001 00000000 b9070000 0000f8ff
