; A Mesa kernel starts with a header, which is no code.
; must: llc gfx1100 -> proved unknown refused
target triple = "amdgcn-mesa-mesa3d"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}
