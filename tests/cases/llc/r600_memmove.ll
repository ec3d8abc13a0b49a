; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: cannot lower memory intrinsic in address space 5
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/r600_memmove.ll
; settings: {"mcpu": "cypress", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "r600"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.r600.read.tidig.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [64 x i8], ptr addrspace(1) %out, i32 %item
  %region1.sroa.0 = alloca [4 x i32], align 16, addrspace(5)
  %region1.sroa.1 = alloca [12 x i32], align 16, addrspace(5)
  call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) align 16 %region1.sroa.0, ptr addrspace(1) align 16 %own.in, i32 16, i1 false)
  %region1.sroa.1.0.own.in.sroa_idx = getelementptr inbounds i8, ptr addrspace(1) %own.in, i32 16
  call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) align 16 %region1.sroa.1, ptr addrspace(1) align 16 %region1.sroa.1.0.own.in.sroa_idx, i32 48, i1 false)
  %region5 = getelementptr i8, ptr addrspace(1) %own.out, i32 0
  %v6 = getelementptr i8, ptr addrspace(1) %region5, i32 12
  %v7 = getelementptr i8, ptr addrspace(1) %own.in, i32 28
  %v8 = load i32, ptr addrspace(1) %v7, align 4
  %v9 = and i32 %v8, 31
  call void @llvm.memmove.p5.p1.i32(ptr addrspace(5) align 16 %region1.sroa.1, ptr addrspace(1) align 1 %v6, i32 %v9, i1 false)
  ret void
}

declare void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) noalias writeonly captures(none), ptr addrspace(1) noalias readonly captures(none), i32, i1 immarg)
declare void @llvm.memmove.p5.p1.i32(ptr addrspace(5) writeonly captures(none), ptr addrspace(1) readonly captures(none), i32, i1 immarg)
declare noundef range(i32 0, 1024) i32 @llvm.r600.read.tidig.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 64, [[0, 64, "bits"]]]
; scalars: 0a07b879 d21b0000 2c000000 ef4ef6b3 10000000 27000000 d52c0000 7fffffff 1174618c ffffff7f
; input: 0100ffff ffffffff ffffffff ffffff7f ffffffff 420d7e88 e604e623 756f7006 51f33a88 bee4bc07 ffffffff 0000e0ff 4d669a8a 484263df 01000000 0000ffff 2d055b35 3fd28506 01010000 0000f0ff e0ffffff ff3f0000 cca6e9ef 405ce4c7 000080ff 24000000 00000000 000000c0 34efc103 96139ef4 bfffffff a0f214e3
