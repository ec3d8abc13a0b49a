; The integer is rounded to float and then to bfloat.
; For 0x01010001 the IR gives 0x4b81, and the code 0x4b80.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr i32, ptr addrspace(1) %as, i32 %t
  %a = load i32, ptr addrspace(1) %a.at
  %r = uitofp i32 %a to bfloat
  %to = getelementptr bfloat, ptr addrspace(1) %out, i32 %t
  store bfloat %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
