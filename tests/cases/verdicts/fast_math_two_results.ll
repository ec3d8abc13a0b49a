; An instruction has one result, however many its flags allow.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x, float %y, float %z)  {
  %s = fadd fast float %x, %y
  %r = fadd fast float %s, %z
  store float %r, ptr addrspace(1) %o
  ret void
}
