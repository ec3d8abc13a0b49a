; A kernel may ask for IEEE mode and DX10 clamping to be off.
; must: compile gfx1100 -> proved
; must: llc gfx1100 -> proved
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b) "amdgpu-ieee"="false" "amdgpu-dx10-clamp"="false" {
  %larger = call float @llvm.maxnum.f32(float %a, float %b)
  store float %larger, ptr addrspace(1) %out
  ret void
}
