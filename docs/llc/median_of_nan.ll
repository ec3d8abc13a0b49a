; Minima and maxima become v_med3_f32, though a sum may be a quiet NaN.
; Where %x, %y and %z are 6, NaN and 2, the IR gives 6, and the code 2.
; miscompiled-by: llc-22 -O2 gfx900
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as, ptr addrspace(1) %bs, ptr addrspace(1) %cs) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr float, ptr addrspace(1) %as, i32 %t
  %a = load float, ptr addrspace(1) %a.at
  %b.at = getelementptr float, ptr addrspace(1) %bs, i32 %t
  %b = load float, ptr addrspace(1) %b.at
  %c.at = getelementptr float, ptr addrspace(1) %cs, i32 %t
  %c = load float, ptr addrspace(1) %c.at
  %x = fadd nnan float %a, 1.0
  %y = fadd float %b, 2.0
  %z = fadd nnan float %c, 4.0
  %low = call float @llvm.minnum.f32(float %x, float %y)
  %high = call float @llvm.maxnum.f32(float %x, float %y)
  %next = call float @llvm.minnum.f32(float %high, float %z)
  %r = call float @llvm.maxnum.f32(float %low, float %next)
  %to = getelementptr float, ptr addrspace(1) %out, i32 %t
  store float %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.minnum.f32(float, float)
declare float @llvm.maxnum.f32(float, float)
