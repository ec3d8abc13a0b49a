; The sum is rounded to float and then to bfloat, so an addend that should break a tie is lost.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as, ptr addrspace(1) %bs, ptr addrspace(1) %cs) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr bfloat, ptr addrspace(1) %as, i32 %t
  %a = load bfloat, ptr addrspace(1) %a.at
  %b.at = getelementptr bfloat, ptr addrspace(1) %bs, i32 %t
  %b = load bfloat, ptr addrspace(1) %b.at
  %c.at = getelementptr bfloat, ptr addrspace(1) %cs, i32 %t
  %c = load bfloat, ptr addrspace(1) %c.at
  %r = call bfloat @llvm.fma.bf16(bfloat %a, bfloat %b, bfloat %c)
  %to = getelementptr bfloat, ptr addrspace(1) %out, i32 %t
  store bfloat %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare bfloat @llvm.fma.bf16(bfloat, bfloat, bfloat)
