; Wrong code for mfma_unrolled.ll.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b) #0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %d1 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %d2 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %b, <4 x float> %d1, i32 0, i32 0, i32 0)
  %p = getelementptr <4 x float>, ptr addrspace(1) %out, i32 %id
  %mix = shufflevector <4 x float> %d1, <4 x float> %d2, <4 x i32> <i32 0, i32 1, i32 2, i32 7>
  store <4 x float> %mix, ptr addrspace(1) %p
  ret void
}
attributes #0 = { "amdgpu-flat-work-group-size"="64,64" }
