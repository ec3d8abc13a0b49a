; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: out of memory
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_freeze.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.r600.read.tidig.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 61
  %v2 = load <3 x i8>, ptr addrspace(1) %v1, align 1
  %v3 = freeze <3 x i8> %v2
  store <3 x i8> %v3, ptr addrspace(1) %own.out, align 1
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.r600.read.tidig.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 16, [[0, 3, "bits"]]]
; scalars: e1ffffff ffffffff f7ffffff 19000000 10fe0ffa 80fff042 00f0ffff 000000ff 00000000 010080ff
; input: 3f80801a 80ffc140 ff1f0000 15000000 000000c0 00c0ffff e0015d06 c633c006 4c340fc0 39a802ef 17000000 0000c0ff 148132f9 f5f80428 e14c80f8 3311eff8 f7ffffff 89010000 e0070000 e0ffffff 01000080 686b0100 80000000 03000000 0118399c 800102fc 1f000000 efffffff 000000ff 00f83f00 c2f026ff 21000255
