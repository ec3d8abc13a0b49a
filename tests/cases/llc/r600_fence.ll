; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: Cannot select: ch = AtomicFence , TargetConstant:i32<7>, TargetConstant:i32<1>
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_fence.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  fence seq_cst
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 16, []]
; scalars: 9e8fac8e f2c0e20f 38f1efc3 1f000000 10000000 efffffff 00000080 1f000000 ff7f0000 dabd0600
; input: 6bb76a03 00000080 7f000000 0000f8ff 01ffffff f56edc18 1a000000 74e77a3e a9acac01 efffffff 0100ffff 80000000 39285001 fb77a790 27000000 f3ffffff 30000000 1d000000 faffffff 000080ff 00fcffff 9b040000 f7ffffff 00c00700 7f000000 01000000 000080ff 00000080 b144ac05 c77fb204 e0ffffff ffffffbf
