; waveproof-fuzz: 1
; illegal: transcendental-use: a VALU instruction reads the result of a transcendental too soon: `v_sqrt_f16_e32 v0.l, v1.l` at 0x7c, then `v_mov_b16_e32 v2.h, v0.h` at 0x98; insert `s_waitcnt_depctr depctr_va_v
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/half_transcendental.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %in, i32 34
  %v2 = load i16, ptr addrspace(1) %v1, align 2
  %v3 = getelementptr i8, ptr addrspace(1) %in, i32 114
  %v4 = load i16, ptr addrspace(1) %v3, align 2
  %v5 = add i16 %v2, %v4
  %v6 = and i32 %a0, 31
  %v7 = shl i32 %a0, %v6
  %v8 = getelementptr i8, ptr addrspace(1) %in, i32 118
  %v9 = load half, ptr addrspace(1) %v8, align 2
  %v10 = getelementptr i8, ptr addrspace(1) %in, i32 62
  %v11 = load half, ptr addrspace(1) %v10, align 2
  %v12 = getelementptr i8, ptr addrspace(1) %in, i32 40
  %v13 = load half, ptr addrspace(1) %v12, align 2
  %v14 = call half @llvm.fma.f16(half %v9, half %v11, half %v13)
  %v15 = lshr i16 %v5, 0
  %v16 = call half @llvm.fabs.f16(half %v14)
  %v17 = fcmp uge half %v14, %v16
  %v18 = select i1 %v17, half %v14, half %v16
  %v20 = call afn half @llvm.sqrt.f16(half %v18)
  store half %v20, ptr addrspace(1) %own.out, align 2
  %v21 = fadd half %v18, %v14
  %v22 = getelementptr i8, ptr addrspace(1) %own.out, i32 4
  store i32 %v7, ptr addrspace(1) %v22, align 4
  %v23 = getelementptr i8, ptr addrspace(1) %own.out, i32 8
  store i16 %v15, ptr addrspace(1) %v23, align 2
  %v24 = getelementptr i8, ptr addrspace(1) %own.out, i32 10
  store half %v21, ptr addrspace(1) %v24, align 2
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare half @llvm.fabs.f16(half)
declare half @llvm.fma.f16(half, half, half)
declare half @llvm.sqrt.f16(half)
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 2, "loose"], [4, 4, "bits"], [8, 2, "bits"], [10, 2, "f16"]]]
; scalars: ffffffff ffffff7f d0d4017c f8db017c 00e00100 f9f656d1 01800000 00ff0900 1e00e1ff a0017f65
; input: 20000000 80000000 007c5ed5 00feafd1 4b0f0000 0180ffff 9e550100 2b530040 f85bff40 007efffb 19b1fffb fffbf9db 183101fc 007c0141 0000ffff 000000fe 01fcff7b f7d500b8 004100b8 193100fe ba6932c0 4da92000 bfffffff 0000dda3 fdffffff 8f010000 a1d55b53 3709f9db 00fef7db 004101c0 bfffffff cff00400
