; The host may set the variable, so its initial value cannot be folded.
; must: other gfx1100 -> refuted unknown
; must: llc gfx1100 -> proved
; must: compile gfx1100 -> proved
target triple = "amdgcn-amd-amdhsa"
@scale = protected addrspace(4) externally_initialized constant i32 0, align 4
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {
  %s = load i32, ptr addrspace(4) @scale
  %r = mul i32 %s, %x
  store i32 %r, ptr addrspace(1) %out
  ret void
}
