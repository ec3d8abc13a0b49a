; Arithmetic on bfloat, whose rounding is done with integer instructions.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr <2 x i32>, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr <4 x bfloat>, ptr addrspace(1) %out, i32 %t
  %pair = load <2 x bfloat>, ptr addrspace(1) %src
  %next = getelementptr i32, ptr addrspace(1) %src, i32 1
  %wide = load float, ptr addrspace(1) %next
  %a = extractelement <2 x bfloat> %pair, i32 0
  %b = extractelement <2 x bfloat> %pair, i32 1
  %c = fptrunc float %wide to bfloat
  %product = fmul bfloat %a, %b
  %sum = fadd bfloat %product, %c
  %less = fcmp ogt bfloat %a, %c
  %chosen = select i1 %less, bfloat %a, bfloat %sum
  %v0 = insertelement <4 x bfloat> poison, bfloat %c, i32 0
  %v1 = insertelement <4 x bfloat> %v0, bfloat %product, i32 1
  %v2 = insertelement <4 x bfloat> %v1, bfloat %sum, i32 2
  %v3 = insertelement <4 x bfloat> %v2, bfloat %chosen, i32 3
  store <4 x bfloat> %v3, ptr addrspace(1) %dst
  ret void
}
