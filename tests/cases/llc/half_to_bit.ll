; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x0000000000 at byte 0, where 0x0000000100 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/half_to_bit.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 60
  %v2 = load <5 x half>, ptr addrspace(1) %v1, align 2
  %v3 = fcmp olt <5 x half> %v2, splat (half 0xH4000)
  %v4 = fcmp ogt <5 x half> %v2, splat (half 0xHBC00)
  %v5 = and <5 x i1> %v3, %v4
  %v6 = select <5 x i1> %v5, <5 x half> %v2, <5 x half> zeroinitializer
  %v7 = fptoui <5 x half> %v6 to <5 x i1>
  %v8 = zext <5 x i1> %v7 to <5 x i8>
  store <5 x i8> %v8, ptr addrspace(1) %own.out, align 1
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 5, "bits"]]]
; scalars: 0c030000 00000000 75eaa9ec fffeffff b28edd06 81000000 ffffffff faffffff 9703fc00 f8ffff03
; input: 01fcff83 0180ffc3 007e1831 555418b1 fffbe7cd b1bbfffb 46c3a5cb 880de803 b059adc2 8b421d42 0100ffff 40000000 ff83d0d4 18b100fc 4dc9fbc1 84f9223e 01000000 0000c0ff 57373600 3e320000 8810ff03 a2d4239b 00008040 ffff7f80 09000000 00000000 01800000 00000000 b96c0000 9a88e923 ffff7fff 0100807f
