; Wrong code for fast_math_other_constant.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x) {
  %r = fadd fast float %x, 10000002.0
  store float %r, ptr addrspace(1) %out
  ret void
}
