; The host may set a visible variable that is no constant.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
@a = linkonce_odr protected addrspace(4) global i32 0
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  %v = load i32, ptr addrspace(4) @a
  store i32 %v, ptr addrspace(1) %o
  ret void
}
