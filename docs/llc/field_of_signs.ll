; The unsigned field is dropped because its operand has many sign bits.
; For %a = -1 the IR gives 255, and the code -1.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr i32, ptr addrspace(1) %as, i32 %t
  %a = load i32, ptr addrspace(1) %a.at
  %s = ashr i32 %a, 28
  %r = call i32 @llvm.amdgcn.ubfe.i32(i32 %s, i32 0, i32 8)
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.ubfe.i32(i32, i32, i32)
