; llc divides 24-bit numbers as floats, and corrects only a quotient that is too small.
; For 0xfffffe / 0xffffff the rounded product is 1.0, so the code gives 1 and the IR 0.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %a, i32 %b) {
  %x = and i32 %a, 16777215
  %y = and i32 %b, 16777215
  %q = udiv i32 %x, %y
  store i32 %q, ptr addrspace(1) %out
  ret void
}
