; waveproof-fuzz: 1
; crash: LLVM: Invalid bitcast
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/i24_across_blocks.ll
; settings: {"mcpu": "gfx900", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 46
  %v2 = load <2 x i24>, ptr addrspace(1) %v1, align 2
  br label %loop5

loop5:
  %x4.0 = phi i32 [ 0, %entry ], [ %v9, %body7 ]
  %v9 = add i32 %x4.0, 1
  %v10 = icmp ult i32 %x4.0, 2
  br i1 %v10, label %body7, label %exit6

body7:
  br label %loop5

exit6:
  store <2 x i24> %v2, ptr addrspace(1) %own.out, align 2
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 16, [[0, 6, "bits"]]]
; scalars: 01000040 00000000 000000fe fcffffff 00e00100 80ff0000 01000100 26000000 fffffffe 00c0ffff
; input: e1920acb ec6ce7d6 00000080 0cc78262 01000000 00000080 c0ffffff a95b9720 01010000 00000004 ffffff3f 00000000 7d930e4a 243b9a0b c827b802 0d000000 0f000000 00000000 1c000000 fbffffff ee2d3e39 79a1a202 00000080 c1ffffff 399c1dc9 41b36568 00800700 8d050000 2e000000 00000000 fdffffff 18000000
