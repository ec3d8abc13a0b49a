; Nothing else is pending at the fence, so llc deletes the wait after buffer_wbl2.
; The flag can then be seen before the 7.
; miscompiled-by: llc-22 -O2 gfx942
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 7, ptr addrspace(1) %dst
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %x = load volatile i32, ptr addrspace(1) %src
  %y = and i32 %x, 1
  fence syncscope("agent") release
  %flag = getelementptr i32, ptr addrspace(1) %dst, i32 1
  store atomic i32 %y, ptr addrspace(1) %flag syncscope("agent") monotonic, align 4
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
