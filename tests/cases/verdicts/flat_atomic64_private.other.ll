; Wrong code for flat_atomic64_private.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i1 %c, i64 %x) {
  %a = alloca i64, align 8, addrspace(5)
  store i64 1, ptr addrspace(5) %a
  %fa = addrspacecast ptr addrspace(5) %a to ptr
  %fg = addrspacecast ptr addrspace(1) %out to ptr
  %p = select i1 %c, ptr %fa, ptr %fg
  %o = atomicrmw add ptr %p, i64 %x syncscope("agent") monotonic, !noalias.addrspace !0
  %v = load i64, ptr addrspace(5) %a
  %q = getelementptr i64, ptr addrspace(1) %out, i32 1
  store i64 %v, ptr addrspace(1) %q
  ret void
}
!0 = !{i32 5, i32 6}
