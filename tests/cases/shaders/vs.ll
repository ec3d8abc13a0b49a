; Fetches a vertex, scales it by constants from a buffer, and exports it and its size.
; scalars: 64 3 0 0 IN OUT
define amdgpu_vs void @main(i32 inreg %table, i32 inreg %base, i64 inreg %unused,
                            <4 x i32> inreg %in, <4 x i32> inreg %out, i32 %id) {
  %vertex = add i32 %id, %base
  %offset = mul i32 %vertex, 12
  %raw = call <3 x i32> @llvm.amdgcn.raw.buffer.load.v3i32(<4 x i32> %in, i32 %offset, i32 0, i32 0)
  %place = sitofp <3 x i32> %raw to <3 x float>
  %count = call i32 @llvm.amdgcn.s.buffer.load.i32(<4 x i32> %in, i32 8, i32 0)
  %scale = uitofp i32 %count to float
  %x = extractelement <3 x float> %place, i32 0
  %y = extractelement <3 x float> %place, i32 1
  %z = extractelement <3 x float> %place, i32 2
  %wide = fmul float %x, %scale
  %deep = fsub float %z, %y
  %slot = shl i32 %id, 2
  call void @llvm.amdgcn.raw.buffer.store.f32(float %deep, <4 x i32> %out, i32 %slot, i32 0, i32 1)
  call void @llvm.amdgcn.exp.f32(i32 12, i32 15, float %wide, float %y, float %deep, float 1.0, i1 false, i1 false)
  call void @llvm.amdgcn.exp.f32(i32 13, i32 1, float %scale, float poison, float poison, float poison, i1 true, i1 false)
  ret void
}
