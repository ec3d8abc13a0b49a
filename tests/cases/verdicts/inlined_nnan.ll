; The call's promise holds though the call is inlined.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define internal i32 @f(i32 %x) {
  ret i32 %x
}
define internal float @g(float %x) {
  ret float %x
}
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x)  {
  %i = call nnan float @g(float %x)
  %c = fcmp uno float %i, %i
  %z = zext i1 %c to i32
  store i32 %z, ptr addrspace(1) %o
  ret void
}
