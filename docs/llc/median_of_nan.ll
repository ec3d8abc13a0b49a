; Minima and maxima become v_med3_f32, though a product may be a quiet NaN.
; Where %x, %y and %z are 6, NaN and 2, the IR gives 6, and the code 2.
; miscompiled-by: llc-22 -O2 gfx900
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %first, float %factor, i32 %last) {
  %x = sitofp i32 %first to float
  %y = fmul float %factor, %factor
  %z = sitofp i32 %last to float
  %low = call float @llvm.minnum.f32(float %x, float %y)
  %high = call float @llvm.maxnum.f32(float %x, float %y)
  %next = call float @llvm.minnum.f32(float %high, float %z)
  %r = call float @llvm.maxnum.f32(float %low, float %next)
  store float %r, ptr addrspace(1) %out
  ret void
}

declare float @llvm.minnum.f32(float, float)
declare float @llvm.maxnum.f32(float, float)
