; llc divides 24-bit numbers as floats, and corrects only a quotient that is too small.
; For 0xfffffe / 0xffffff the rounded product is 1.0, so the code gives 1 and the IR 0.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <2 x i32>, ptr addrspace(1) %in, i32 %t
  %pair = load <2 x i32>, ptr addrspace(1) %from
  %short = and <2 x i32> %pair, <i32 16777215, i32 16777215>
  %x = extractelement <2 x i32> %short, i32 0
  %y = extractelement <2 x i32> %short, i32 1
  %q = udiv i32 %x, %y
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %q, ptr addrspace(1) %to
  ret void
}
