; Predicate 6 is `one`, and becomes v_cmp_neq_f32, which is `une`.
; For a NaN the IR gives 0, and the code a bit for each lane.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b) {
  %lanes = call i32 @llvm.amdgcn.fcmp.i32.f32(float %a, float %b, i32 6)
  store i32 %lanes, ptr addrspace(1) %out
  ret void
}

declare i32 @llvm.amdgcn.fcmp.i32.f32(float, float, i32)
