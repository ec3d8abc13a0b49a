; Nothing may read what the kernel stores.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) dead_on_return %o, i32 %x)  {
  store i32 %x, ptr addrspace(1) %o
  ret void
}
