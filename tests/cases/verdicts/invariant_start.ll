; The store is undefined.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  %s = call ptr @llvm.invariant.start.p1(i64 4, ptr addrspace(1) %o)
  store i32 %x, ptr addrspace(1) %o
  ret void
}
