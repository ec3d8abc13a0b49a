; Wrong code for fast_math_two_results.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x, float %y, float %z)  {
  %s = fadd float %x, %y
  %r = fadd float %s, %z
  %s2 = fadd float %z, %y
  %r2 = fadd float %s2, %x
  %a = bitcast float %r to i32
  %b = bitcast float %r2 to i32
  %c = icmp eq i32 %a, %b
  %v = select i1 %c, float %r, float 12345.0
  store float %v, ptr addrspace(1) %o
  ret void
}
