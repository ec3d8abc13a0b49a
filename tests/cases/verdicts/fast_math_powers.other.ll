; Wrong code for fast_math_powers.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x, float %y, float %z)  {
  %p1 = fmul float %y, %y
  %p2 = fmul float %p1, %p1
  %p3 = fmul float %p2, %p2
  %p4 = fmul float %p3, %p3
  %p5 = fmul float %p4, %p4
  %p6 = fmul float %p5, %p5
  %p7 = fmul float %p6, %p6
  %d = fmul float %p7, %y
  %i = call float @llvm.amdgcn.rcp.f32(float %d)
  %n = fmul float %x, %p7
  %r = fmul float %n, %i
  store float %r, ptr addrspace(1) %o
  ret void
}
