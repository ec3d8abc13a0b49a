; Cayman has 32,640 bytes of LDS for a group. llc accepts 32,768, as on Evergreen.
; miscompiled-by: llc-22 -O2 cayman
target triple = "r600--"

@words = internal addrspace(3) global [8192 x i32] undef

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %i) {
  %place = getelementptr i32, ptr addrspace(3) @words, i32 %i
  store volatile i32 1, ptr addrspace(3) %place
  %word = load volatile i32, ptr addrspace(3) %place
  store i32 %word, ptr addrspace(1) %out
  ret void
}
