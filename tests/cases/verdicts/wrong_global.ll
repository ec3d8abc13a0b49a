; The host finds each variable by its symbol.
; must: other gfx1100 -> refuted unknown
; must: llc gfx1100 -> proved
; must: compile gfx1100 -> proved
target triple = "amdgcn-amd-amdhsa"
@first = protected addrspace(1) global i32 0, align 4
@second = protected addrspace(1) global i32 0, align 4
define amdgpu_kernel void @k(i32 %x) {
  store i32 %x, ptr addrspace(1) @second
  ret void
}
