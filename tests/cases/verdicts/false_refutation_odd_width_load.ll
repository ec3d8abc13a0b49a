; A load of i27 is undefined unless a store of i27 wrote its bytes.
; must: llc gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %short = load i27, ptr addrspace(1) %in
  %word = zext i27 %short to i32
  store i32 %word, ptr addrspace(1) %out
  ret void
}
