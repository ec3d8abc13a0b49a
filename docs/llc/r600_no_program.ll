; In a kernel that ends with a write to LDS, the ALU words follow the control instruction at once.
; That points at itself, and RETURN stands where CF_END belongs.
; miscompiled-by: llc-22 -O2 cypress
target triple = "r600--"

define amdgpu_kernel void @k(ptr addrspace(3) %p, i32 %x) {
  store i32 %x, ptr addrspace(3) %p
  ret void
}
