; Wrong code for fast_math_masked_sign.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o, float %x, float %y, float %z)  {
  %s = fadd float %x, %y
  %a = call float @llvm.fabs.f32(float %s)
  %t = fsub float 0.0, %a
  %b = bitcast float %t to i32
  %c = xor i32 %b, -2147483648
  store i32 %c, ptr addrspace(1) %o
  ret void
}
