; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x80000000 at byte 0, where 0xff7fffff is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/min3.ll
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
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %id
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 40
  %v2 = load float, ptr addrspace(1) %v1, align 4
  %v3 = getelementptr i8, ptr addrspace(1) %own.in, i32 24
  %v4 = load float, ptr addrspace(1) %v3, align 4
  %v5 = call float @llvm.minimumnum.f32(float %v2, float %v4)
  %v6 = getelementptr i8, ptr addrspace(1) %own.in, i32 44
  %v7 = load float, ptr addrspace(1) %v6, align 4
  %v8 = call float @llvm.minimumnum.f32(float %v5, float %v7)
  store float %v8, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef i32 @llvm.amdgcn.workgroup.id.x()
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.minimumnum.f32(float, float)
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 16, [[0, 4, "f32"]]]
; scalars: 0d000000 00000000 ffff7f00 11e3ffa1 0000c07f ffff7fff 00000040 ffffbf3f 0100ffff 0080ff3f
; input: 000020c0 00000080 183c1100 3742ef16 847a1bc2 f62efe74 ffff7fff 00007f43 0100803f e0dad3cc 010080ff 00000080 860b2b42 57f405c1 00600000 0000f8ff 0000803f 00008040 7e8d9f7f 0000c0bf f0be7a8c ffffffbe 0000807f 84d9e83b 000080ff 01000080 668dd568 010080c0 0000c07f 010080ff 1c000000 80ffffff
