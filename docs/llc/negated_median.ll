; The negation moves into the operands of v_med3_f32, which takes the least of two if the third is a NaN.
; For NaN, 1 and 2 the IR gives -1, and the code -2.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as, ptr addrspace(1) %bs, ptr addrspace(1) %cs) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr float, ptr addrspace(1) %as, i32 %t
  %a = load float, ptr addrspace(1) %a.at
  %b.at = getelementptr float, ptr addrspace(1) %bs, i32 %t
  %b = load float, ptr addrspace(1) %b.at
  %c.at = getelementptr float, ptr addrspace(1) %cs, i32 %t
  %c = load float, ptr addrspace(1) %c.at
  %m = call float @llvm.amdgcn.fmed3.f32(float %a, float %b, float %c)
  %r = fneg float %m
  %to = getelementptr float, ptr addrspace(1) %out, i32 %t
  store float %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.amdgcn.fmed3.f32(float, float, float)
