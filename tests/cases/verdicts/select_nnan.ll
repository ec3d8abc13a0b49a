; A NaN result is poison.
; must: llc gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x)  {
  %c = fcmp ult float %x, 1.0
  %v = select nnan i1 %c, float %x, float 1.0
  store float %v, ptr addrspace(1) %o
  ret void
}
