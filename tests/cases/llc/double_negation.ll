; waveproof-fuzz: 1
; mismatch: work-item 0 has 0xbff00000000000003ff0000000000000 at byte 0, where 0xbff00000000000008000000000000000 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/double_negation.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [32 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 64
  %v2 = load <4 x float>, ptr addrspace(1) %v1, align 8
  %v3 = fcmp ord <4 x float> %v2, %v2
  %v4 = select <4 x i1> %v3, <4 x float> %v2, <4 x float> splat (float 1.000000e+00)
  %v5 = bitcast <4 x float> %v4 to <2 x double>
  %v6 = fneg <2 x double> %v5
  %v7 = call <2 x double> @llvm.ceil.v2f64(<2 x double> %v6)
  %v8 = getelementptr i8, ptr addrspace(1) %own.in, i32 20
  %v9 = load i32, ptr addrspace(1) %v8, align 4
  %v10 = and i32 %v9, 1
  %v11 = getelementptr i8, ptr addrspace(1) %own.in, i32 104
  %v12 = load double, ptr addrspace(1) %v11, align 8
  %v13 = insertelement <2 x double> %v5, double %v12, i32 %v10
  store <2 x double> %v7, ptr addrspace(1) %own.out, align 16
  %v14 = getelementptr i8, ptr addrspace(1) %own.out, i32 16
  store <2 x double> %v13, ptr addrspace(1) %v14, align 16
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare <2 x double> @llvm.ceil.v2f64(<2 x double>)
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 32, [[0, 16, "f64"], [16, 16, "f64"]]]
; scalars: 7e14cb9d 7b2a6b3e af4abc5b 27da7c2f 19beac42 0000003f 69dcc30f 117d2641 41000000 00000000
; input: f8ffff7f b82d3ef0 ffff7f3f 000020c0 fffffffe f6ffffff 01000000 0000f0ff ffff7fbf 01007f43 0000804b ffff7ec3 ba348c42 0000c0ff fffffeff 1e000000 01000000 0000f07f ffffffff ffffff3f 00000000 0000e041 2191725a a5804b42 00000080 300e02c2 ffff7fcb 000000c0 d02f55b5 7f000000 5d160ece 26ac31c0
