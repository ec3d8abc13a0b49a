; PCIe carries no atomic or, so this needs a loop.
; must: compile gfx1100 -> proved
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %o = atomicrmw or ptr addrspace(1) %q, i32 %x monotonic
  ret void
}
