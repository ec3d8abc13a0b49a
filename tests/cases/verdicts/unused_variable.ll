; An exported variable counts though no kernel names it.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
@z = linkonce_odr protected addrspace(1) externally_initialized global i32 3
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  %a = alloca i32, addrspace(5)
  ret void
}
