; %y comes from a select of integers, and two instructions negate it. In three elements the code adds it.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as, ptr addrspace(1) %bs) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr <4 x i32>, ptr addrspace(1) %as, i32 %t
  %a = load <4 x i32>, ptr addrspace(1) %a.at
  %b.at = getelementptr <4 x float>, ptr addrspace(1) %bs, i32 %t
  %b = load <4 x float>, ptr addrspace(1) %b.at
  %big = icmp ugt <4 x i32> %a, <i32 1061683200, i32 1061683200, i32 1061683200, i32 1061683200>
  %bits = select <4 x i1> %big, <4 x i32> <i32 1049624576, i32 1049624576, i32 1049624576, i32 1049624576>, <4 x i32> %a
  %y = bitcast <4 x i32> %bits to <4 x float>
  %n = fneg <4 x float> %y
  %f = call <4 x float> @llvm.fma.v4f32(<4 x float> %b, <4 x float> %b, <4 x float> %n)
  %g = fsub <4 x float> <float 1.0, float 1.0, float 1.0, float 1.0>, %y
  %r = fmul <4 x float> %f, %g
  %to = getelementptr <4 x float>, ptr addrspace(1) %out, i32 %t
  store <4 x float> %r, ptr addrspace(1) %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare <4 x float> @llvm.fma.v4f32(<4 x float>, <4 x float>, <4 x float>)
