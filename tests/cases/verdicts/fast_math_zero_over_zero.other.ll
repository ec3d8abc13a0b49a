; Wrong code for fast_math_zero_over_zero.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x, float %y, float %z) {
  %s = fadd float %x, %y
  %i = call float @llvm.amdgcn.rcp.f32(float %z)
  %t = fmul float %s, %z
  %r = fmul float %t, %i
  store float %r, ptr addrspace(1) %out
  ret void
}
