; What looks like an old call inside a string is data.
; must: other gfx1100 -> refuted unknown
; must: llc gfx1100 -> proved
target triple = "amdgcn-amd-amdhsa"
@s = private addrspace(4) constant [24 x i8] c"do call amdgpu_kernel f\00"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %v = load i8, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @s, i32 8)
  store i8 %v, ptr addrspace(1) %out
  ret void
}
