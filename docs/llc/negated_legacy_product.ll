; The negation moves into an operand of v_mul_dx9_zero_f32, which gives +0 for a zero of either sign.
; For 1 and 0 the IR gives -0, and the code +0.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b) {
  %p = call float @llvm.amdgcn.fmul.legacy(float %a, float %b)
  %r = fneg float %p
  store float %r, ptr addrspace(1) %out
  ret void
}

declare float @llvm.amdgcn.fmul.legacy(float, float)
