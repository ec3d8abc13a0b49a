; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: Cannot select: ch = store<(store (s80) into %ir.own.out, align 2, addrspace 1), trunc to v5f16> # D:1 , , , undef:i64
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/five_halves_stored.ll
; settings: {"mcpu": "gfx900", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 60
  %v2 = load <5 x float>, ptr addrspace(1) %v1, align 4
  %v3 = call <5 x float> @llvm.fabs.v5f32(<5 x float> %v2)
  %v4 = fptrunc <5 x float> %v3 to <5 x half>
  store <5 x half> %v4, ptr addrspace(1) %own.out, align 2
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare <5 x float> @llvm.fabs.v5f32(<5 x float>)
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 16, [[0, 10, "f16"]]]
; scalars: 2aa2eb17 4ddd5574 e5fa0180 00fe00fc f0ffffff ffffffff 000000f0 fcffffff 0000c0bf 72379341
; input: 01000080 00000080 01fcff3b ff7b0044 1c000000 ba458f08 ff7b0140 ff3d2cd3 0100005f ffffffbf 00000080 7d98c6c1 0000c0ff ffff7f80 2f000000 30000000 0100807f 000000df 68e6ca9d f36c801f 01000000 0100807f 0000c03f 5e9743c2 a63b0324 a7df016f ff3b4403 01fc017c 444bffb7 7ed17c4b 01fce852 c8d45ad1
