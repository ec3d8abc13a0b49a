; waveproof-fuzz: 1
; mismatch: the simulator stopped: kernel k, control instruction 1, lane 0, work-item (0, 0, 0) of group (0, 0, 0): atomic or of 4 bytes at 0xc00000 is outside every buffer
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_atomic.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.r600.read.tidig.x()
  %own.out = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %item
  %region1 = getelementptr i8, ptr addrspace(1) %own.out, i32 0
  %v2 = atomicrmw or ptr addrspace(1) %region1, i32 %a5 syncscope("agent") seq_cst, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.r600.read.tidig.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 64, [[0, 64, "bits"]]]
; scalars: 949a1e7d 36c05172 c1ffffff f5ffffff c0ffff07 00ffffff 80000000 3b3795cc 00fc3f00 03000000
; input: 3b000000 e0ffffff 021f01c1 fc188081 0cab0100 010000ff 80ffff1f 02197526 f7ffffff 01ffffff 03000000 00000040 00000080 73010000 f5800f2a 0734fe1c 3b80ff80 01048028 2d000000 fbffffff 02d9c000 470b0370 f2158105 2af00ff0 01ffffff feffffff 00000000 000000ff 05011001 8102e080 fcd6a518 feffc404
