; No launch with an id of 4 or more is a counterexample.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  %i = call i32 @llvm.amdgcn.workitem.id.x(), !range !{i32 0, i32 4
}
  %p = getelementptr i32, ptr addrspace(1) %o, i32 %i
  store i32 %i, ptr addrspace(1) %p
  ret void
}
