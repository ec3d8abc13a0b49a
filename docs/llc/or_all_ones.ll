; The high word of %n is found to be -1 after selection, and its `or` becomes a move of the other operand.
; For %a = %b = 0 the IR gives -2, and the code 0xfffffffe.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as, ptr addrspace(1) %bs) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr i32, ptr addrspace(1) %as, i32 %t
  %a = load i32, ptr addrspace(1) %a.at
  %b.at = getelementptr i64, ptr addrspace(1) %bs, i32 %t
  %b = load i64, ptr addrspace(1) %b.at
  %wide = zext i32 %a to i64
  %n = xor i64 %wide, -2
  %r = or i64 %n, %b
  %to = getelementptr i64, ptr addrspace(1) %out, i32 %t
  store i64 %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
