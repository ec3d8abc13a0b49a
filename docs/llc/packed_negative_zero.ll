; The pair is built by masking %a, as if its high half were +0.
; For %a = 0 the IR gives 0x80000000, and the code 0.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, half %a) {
  %r = insertelement <2 x half> <half 0.0, half -0.0>, half %a, i32 0
  store <2 x half> %r, ptr addrspace(1) %out
  ret void
}
