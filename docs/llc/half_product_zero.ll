; The product and its rounding become v_fma_mixlo_f16 with an addend of +0.
; For -1 * 0 the IR gives -0, and the code +0.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as, ptr addrspace(1) %bs) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr float, ptr addrspace(1) %as, i32 %t
  %a = load float, ptr addrspace(1) %a.at
  %b.at = getelementptr float, ptr addrspace(1) %bs, i32 %t
  %b = load float, ptr addrspace(1) %b.at
  %p = fmul float %a, %b
  %r = fptrunc float %p to half
  %to = getelementptr half, ptr addrspace(1) %out, i32 %t
  store half %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
