; waveproof-fuzz: 1
; mismatch: work-item 0 has 0x13 at byte 0, where 0x04 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/dot4.ll
; settings: {"mcpu": "gfx1030", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %in, i32 41
  %v2 = load i8, ptr addrspace(1) %v1, align 1
  %v3 = getelementptr i8, ptr addrspace(1) %in, i32 123
  %v4 = load i8, ptr addrspace(1) %v3, align 1
  %v5 = mul i8 %v2, %v4
  %v6 = getelementptr i8, ptr addrspace(1) %own.in, i32 39
  %v7 = load i8, ptr addrspace(1) %v6, align 1
  %v8 = and i8 %v5, %v7
  %v9 = add i8 %v8, %v5
  store i8 %v9, ptr addrspace(1) %own.out, align 1
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 16, [[0, 1, "bits"]]]
; scalars: 00000000 0000e0ff 38000132 8001094f 03100d01 74ffdf02 0000017c 00bc00c4 ffffff7f efffffff
; input: 69550000 007c7e53 007e0004 0180fffb c0c8e804 120eff7f ed5100fe 00384a90 7f8107c0 7a15e00f fffe8801 c0670f0a feffffff c1ffffff 6d531056 f7db00c1 00000010 e0ffffff 957b00be 00fc01bc fee02181 7b01ff7f 00000040 ffff7f00 f4c20f24 1005031c 00000080 aa3e0e00 803e0910 f8000b81 15073eff 128b031f
