; Cayman has no integer reciprocal. llc scales a float one by exactly 2**32, so the estimate can be
; too large, and the steps that follow correct only one that is too small.
; miscompiled-by: llc-22 -O2 cayman
target triple = "r600--"

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x, i32 %y) {
  %q = udiv i32 %x, %y
  store i32 %q, ptr addrspace(1) %out
  ret void
}
