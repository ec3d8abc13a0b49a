; waveproof-fuzz: 1
; mismatch: work-item 0 has 0xffc00000 at byte 0, where 0x4242667f is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/select_ueq.ll
; settings: {"mcpu": "gfx900", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = fneg float 0xC0484CCFE0000000
  %v2 = getelementptr i8, ptr addrspace(1) %own.in, i32 112
  %v3 = load float, ptr addrspace(1) %v2, align 4
  %v4 = fcmp ueq float %v1, %v3
  %v5 = select i1 %v4, float %v1, float %v3
  store float %v5, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 4, "f32"]]]
; scalars: ffffffff feffffff ff1f0000 fbffffff 00800000 40000000 feff7f00 7cacee11 0000c07f ffff7f80
; input: 010080c0 ffff7fff bb46bfc1 00000080 0000807f 0000c07f 0000c0ff 92d3319b 010080ff ffff7ec3 77e3c2c2 ffff7f00 00007fc3 ffff7f00 da9e91cf 01007f43 84f9223e a2828842 0000807f 43655dc2 01000080 0000c07f 81ffffff 00000080 d6ceb0d5 e7ec9241 46bdb3c1 0000003f 0000c0ff cd5132ab 1a000000 80ffffff
