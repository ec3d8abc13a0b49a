; Wrong code for fast_math_address.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x, float %y, float %z)  {
  %s = fadd float %x, %y
  %r = fadd float %s, %z
  %s2 = fadd float %z, %y
  %r2 = fadd float %s2, %x
  %a = bitcast float %r to i32
  %b = bitcast float %r2 to i32
  %c = xor i32 %a, %b
  %p = getelementptr i32, ptr addrspace(1) %o, i32 %c
  store float %r, ptr addrspace(1) %p
  ret void
}
