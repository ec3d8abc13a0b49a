; The result is undefined unless the lane number is uniform.
; must: compile gfx900 -> proved unknown
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(1) %which) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %which, i32 %id
  %lane = load i32, ptr addrspace(1) %at
  %slot = getelementptr i32, ptr addrspace(1) %data, i32 %id
  %old = load i32, ptr addrspace(1) %slot
  %new = call i32 @llvm.amdgcn.writelane.i32(i32 42, i32 %lane, i32 %old)
  store i32 %new, ptr addrspace(1) %slot
  ret void
}
