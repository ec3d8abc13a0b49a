; The select and the count become one v_clz_i32_u32, which also counts the 24 bits above the byte.
; For %a = 128 the IR gives 0, and the code 24.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %bytes) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i8, ptr addrspace(1) %bytes, i32 %t
  %a = load i8, ptr addrspace(1) %at
  %some = icmp ne i8 %a, 0
  %zeros = call i8 @llvm.ctlz.i8(i8 %a, i1 true)
  %r = select i1 %some, i8 %zeros, i8 -1
  store i8 %r, ptr addrspace(1) %at
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i8 @llvm.ctlz.i8(i8, i1)
