; No instruction is atomic across two cache lines.
; must: compile gfx1100 -> refused
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %v = load atomic i64, ptr addrspace(1) %in syncscope("agent") monotonic, align 1
  store i64 %v, ptr addrspace(1) %out
  ret void
}
