; Fast-math flags do not allow another constant where none is folded.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x) {
  %r = fadd fast float %x, 1.0e+7
  store float %r, ptr addrspace(1) %out
  ret void
}
