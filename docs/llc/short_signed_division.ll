; llc divides 24-bit numbers as floats, and then takes the quotient to fit 24 bits too.
; For -0x800000 / -1 it does not, so the code gives -0x800000 and the IR 0x800000.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <2 x i32>, ptr addrspace(1) %in, i32 %t
  %pair = load <2 x i32>, ptr addrspace(1) %from
  %short = ashr <2 x i32> %pair, <i32 8, i32 8>
  %x = extractelement <2 x i32> %short, i32 0
  %y = extractelement <2 x i32> %short, i32 1
  %q = sdiv i32 %x, %y
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %q, ptr addrspace(1) %to
  ret void
}
