; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x80000000 at byte 0, where 0x00000000 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/add_zero.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 20
  %v2 = load float, ptr addrspace(1) %v1, align 4
  %v3 = getelementptr i8, ptr addrspace(1) %own.in, i32 56
  %v4 = load float, ptr addrspace(1) %v3, align 4
  %v5 = fneg float %v4
  %v9 = fadd float %v2, 0.000000e+00
  %v10 = fadd float %v5, 0.000000e+00
  %v11 = call float @llvm.maxnum.f32(float %v9, float %v10)
  store float %v11, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.maxnum.f32(float, float)
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 16, [[0, 4, "f32"]]]
; scalars: 03cdd3c3 fe0ae279 00000100 04000000 e0ffff3f f497d0eb 81ff8111 1f070070 0080ffff 20000000
; input: 0180f7db 00000040 3f1e480c 30ef38ef 02300007 01ed3fff ad9f2a35 01000080 8f77ef7e bfe1102a 21fef4ff 4110df80 1f0ca728 5201e8c1 00000000 00000080 985e052f f1ffffff 0f28c603 3ebb2e03 0755b030 01001831 27a17e42 ffff1f40 ecd57fc2 00000080 f7db00b8 ff8300fc cacb017c 018001c4 09630100 00001cbb
