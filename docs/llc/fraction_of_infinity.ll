; This becomes v_fract_f32. For an infinity that gives a NaN, and the IR the number just below 1.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr float, ptr addrspace(1) %as, i32 %t
  %a = load float, ptr addrspace(1) %a.at
  %down = call float @llvm.floor.f32(float %a)
  %rest = fsub float %a, %down
  %part = call float @llvm.minnum.f32(float %rest, float 0x3FEFFFFFE0000000)
  %nan = fcmp uno float %a, 0.0
  %r = select i1 %nan, float %a, float %part
  %to = getelementptr float, ptr addrspace(1) %out, i32 %t
  store float %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.floor.f32(float)
declare float @llvm.minnum.f32(float, float)
