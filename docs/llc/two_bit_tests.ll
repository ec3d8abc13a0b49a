; The test for 1 is deleted, since the `and` sets SCC. The test for 0 then turns that `and` into s_bitcmp0_b32.
; For %a = 0 the IR gives 7 and 3, and the code 7 and 7.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %a) {
  %i = and i32 %a, 1
  %r = insertelement <2 x i64> <i64 2, i64 3>, i64 7, i32 %i
  store <2 x i64> %r, ptr addrspace(1) %out
  ret void
}
