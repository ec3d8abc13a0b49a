; An input that breaks !range is no counterexample.
; must: llc gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %v = load i32, ptr addrspace(1) %p, !range !0, !noundef !1
  %m = mul i32 %v, %v
  %q = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %m, ptr addrspace(1) %q
  ret void
}
!0 = !{i32 0, i32 1000}
!1 = !{}
