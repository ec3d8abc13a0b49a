; Two interpolated attributes, one of them under a branch, and a colour export.
; scalars: 64 0x40000000 0x00050000
define amdgpu_ps void @main(i32 inreg %table, float inreg %gain, i32 inreg %primitives,
    <2 x float> %sample, <2 x float> %center, <2 x float> %centroid, <3 x float> %pull,
    <2 x float> %linear.sample, <2 x float> %linear.center, <2 x float> %linear.centroid,
    float %stipple, float %x, float %y) {
entry:
  %i = extractelement <2 x float> %center, i32 0
  %j = extractelement <2 x float> %center, i32 1
  %red = interpolate(%i, %j, 0, 1, %primitives)
  %upper = fcmp olt float %y, 0.5
  br i1 %upper, label %shade, label %done
shade:
  %green = interpolate(%i, %j, 3, 0, %primitives)
  %lit = fmul float %green, %gain
  br label %done
done:
  %second = phi float [ %lit, %shade ], [ %y, %entry ]
  %third = call float @llvm.maxnum.f32(float %red, float %second)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %red, float %second, float %third, float 1.0, i1 true, i1 true)
  ret void
}
