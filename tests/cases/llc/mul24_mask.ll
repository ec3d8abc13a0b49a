; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x00ffc0004001ec10 at byte 0, where 0x0000c0ff4001ec10 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/mul24_mask.ll
; settings: {"mcpu": "gfx900", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 8
  %v2 = load i64, ptr addrspace(1) %v1, align 8
  %v3 = lshr i64 %v2, 40
  %v4 = getelementptr i8, ptr addrspace(1) %own.in, i32 72
  %v5 = load i64, ptr addrspace(1) %v4, align 8
  %v6 = and i64 %v5, 16777215
  %v7 = mul i64 %v3, %v6
  %v8 = getelementptr i8, ptr addrspace(1) %own.in, i32 104
  %v9 = load i64, ptr addrspace(1) %v8, align 8
  %v10 = add i64 %v7, %v9
  store i64 %v10, ptr addrspace(1) %own.out, align 8
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 16, [[0, 8, "bits"]]]
; scalars: 32750500 00000000 fc3f0000 000000ff f43c08c7 01ffffff ffffff3f 1f000000 80ffffff 09000000
; input: ff7fffff 5614a6a7 0f000000 0000ffff 81000000 41000000 0080ff03 00000000 f5ffffff 00f8ff7f 43000000 02000000 00000080 00000080 00000000 00000040 000000f8 40000000 0000c0ff ffffffff e1723f83 41000000 0f000000 d2788270 0000f0ff 081c0000 10ec0100 00010000 1c000000 00000001 32000000 7242cff8
