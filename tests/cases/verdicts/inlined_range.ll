; The call's promise holds though the call is inlined.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define internal i32 @f(i32 %x) {
  ret i32 %x
}
define internal float @g(float %x) {
  ret float %x
}
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  %i = call i32 @f(i32 %x), !range !{i32 0, i32 4
}
  store i32 %i, ptr addrspace(1) %o
  ret void
}
