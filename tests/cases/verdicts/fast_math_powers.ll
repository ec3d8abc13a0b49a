; A power that cancels may overflow first.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x, float %y, float %z)  {
  %r = fdiv fast float %x, %y
  store float %r, ptr addrspace(1) %o
  ret void
}
