; Hands its arguments on in another order, and one of them through a table of constants.
; scalars: 8 9 IN
@weights = addrspace(4) constant [4 x float] [float 0.5, float 1.5, float 2.5, float 3.5]

define amdgpu_ls { i32, i32, float, float, <2 x half> } @main(i32 inreg %a, i32 inreg %b,
    <4 x i32> inreg %in, i32 %id, float %u, <2 x half> %pair) {
  %index = and i32 %id, 3
  %place = getelementptr float, ptr addrspace(4) @weights, i32 %index
  %weight = load float, ptr addrspace(4) %place
  %offset = shl i32 %id, 2
  %fetched = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %in, i32 %offset, i32 %a, i32 0)
  %weighted = fmul float %weight, %u
  %swapped = shufflevector <2 x half> %pair, <2 x half> poison, <2 x i32> <i32 1, i32 0>
  %r0 = insertvalue { i32, i32, float, float, <2 x half> } poison, i32 %b, 0
  %r1 = insertvalue { i32, i32, float, float, <2 x half> } %r0, i32 %a, 1
  %r2 = insertvalue { i32, i32, float, float, <2 x half> } %r1, float %weighted, 2
  %r3 = insertvalue { i32, i32, float, float, <2 x half> } %r2, float %fetched, 3
  %r4 = insertvalue { i32, i32, float, float, <2 x half> } %r3, <2 x half> %swapped, 4
  ret { i32, i32, float, float, <2 x half> } %r4
}
