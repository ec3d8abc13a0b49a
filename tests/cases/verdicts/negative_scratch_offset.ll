; On gfx9 a scratch access with an SGPR address faults if its offset is negative.
; must: other gfx900 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(i32 %i, i32 %x) {
  %a = alloca [64 x i32], align 4, addrspace(5)
  %m = and i32 %i, 31
  %p = getelementptr i32, ptr addrspace(5) %a, i32 %m
  store volatile i32 %x, ptr addrspace(5) %p
  ret void
}
