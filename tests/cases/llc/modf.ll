; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: Cannot select: f64,f64 = fmodf ConstantFP:f64<6.972507e+01>
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/modf.ll
; settings: {"mcpu": "gfx1030", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = call { double, double } @llvm.modf.f64(double 0x40516E6795711784)
  %v2 = extractvalue { double, double } %v1, 0
  %v3 = extractvalue { double, double } %v1, 1
  store double %v2, ptr addrspace(1) %own.out, align 8
  %v4 = getelementptr i8, ptr addrspace(1) %own.out, i32 8
  store double %v3, ptr addrspace(1) %v4, align 8
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare { double, double } @llvm.modf.f64(double)
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 16, [[0, 8, "f64"], [8, 8, "f64"]]]
; scalars: 01000000 feffffff 7e000000 00000000 01000000 0000f07f 17000000 00c00000 ffffffff ffffff7f
; input: b6380000 c0ffff03 ffffffff ffffdf3f 7df017c0 fcf13f37 00000000 000010c0 00000000 00000080 00000000 0000f8ff ae2a71f0 ace44040 0080ffff 08000000 0dc98007 3c3f3208 41407830 89810feb 0000fe0f 13000000 9539edab 2f000000 177dcbe4 09c30b40 c17c0000 00000000 00000000 000010c0 000080ff ffff7f00
