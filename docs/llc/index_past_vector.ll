; An index past the vector only makes the result poison, and the last store does not depend on it.
; llc adds the index to a register's number unchecked, so it overwrites another value.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr addrspace(1) %mark, i32 %index) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <16 x i32>, ptr addrspace(1) %in, i32 %id
  %to = getelementptr <16 x i32>, ptr addrspace(1) %out, i32 %id
  %old = load <16 x i32>, ptr addrspace(1) %from
  %new = insertelement <16 x i32> %old, i32 77, i32 %index
  store <16 x i32> %new, ptr addrspace(1) %to
  %flag = getelementptr i32, ptr addrspace(1) %mark, i32 %id
  store i32 16, ptr addrspace(1) %flag
  ret void
}
