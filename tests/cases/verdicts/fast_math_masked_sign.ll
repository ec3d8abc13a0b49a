; An integer mask has no flags, so the sign bit of its result is clear.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x, float %y, float %z)  {
  %s = fadd fast float %x, %y
  %b = bitcast float %s to i32
  %a = and i32 %b, 2147483647
  store i32 %a, ptr addrspace(1) %o
  ret void
}
