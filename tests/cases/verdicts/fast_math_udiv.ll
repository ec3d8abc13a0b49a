; The flags of one fmul do not relax the floats within an integer division.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %q, ptr addrspace(1) %f, i32 %x, i32 %y, float %a) {
  %d = udiv i32 %x, %y
  store i32 %d, ptr addrspace(1) %q
  %s = fmul fast float %a, %a
  store float %s, ptr addrspace(1) %f
  ret void
}
