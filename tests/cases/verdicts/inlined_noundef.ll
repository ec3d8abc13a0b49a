; The callee's promise holds though it is inlined.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define internal void @f(i32 noundef %x) {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  %a = add nuw i32 %x, -4
  call void @f(i32 %a)
  store i32 %x, ptr addrspace(1) %o
  ret void
}
