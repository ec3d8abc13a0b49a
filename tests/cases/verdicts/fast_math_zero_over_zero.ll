; z / z is not 1 where z is 0, and the IR does not divide by z.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x, float %y, float %z) {
  %r = fadd fast float %x, %y
  store float %r, ptr addrspace(1) %out
  ret void
}
