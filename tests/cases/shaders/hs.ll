; Two returns under a divergent branch, with results in both register files.
; scalars: IN 21 4
define amdgpu_hs { i32, float, i64, float } @main(<4 x i32> inreg %in, i32 inreg %a, i32 inreg %b,
                                                  i32 %id, float %level) {
entry:
  %product = mul i32 %a, %b
  %wide = sext i32 %product to i64
  %shifted = shl i64 %wide, 30
  %start = insertvalue { i32, float, i64, float } poison, i32 %b, 0
  %common = insertvalue { i32, float, i64, float } %start, i64 %shifted, 2
  %coarse = fcmp ogt float %level, 0.5
  br i1 %coarse, label %early, label %late
early:
  %e1 = insertvalue { i32, float, i64, float } %common, float 2.0, 1
  %e2 = insertvalue { i32, float, i64, float } %e1, float %level, 3
  ret { i32, float, i64, float } %e2
late:
  %offset = shl i32 %id, 2
  %factor = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %in, i32 %offset, i32 0, i32 0)
  %doubled = fadd float %level, %level
  %l1 = insertvalue { i32, float, i64, float } %common, float %doubled, 1
  %l2 = insertvalue { i32, float, i64, float } %l1, float %factor, 3
  ret { i32, float, i64, float } %l2
}
