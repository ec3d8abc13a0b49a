; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: Do not know how to promote this operator's operand!
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/scmp.ll
; settings: {"mcpu": "gfx1030", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %in, i32 81
  %v2 = load <3 x i24>, ptr addrspace(1) %v1, align 1
  %v3 = getelementptr i8, ptr addrspace(1) %in, i32 15
  %v4 = load <3 x i24>, ptr addrspace(1) %v3, align 1
  %v5 = call <3 x i32> @llvm.scmp.v3i32.v3i24(<3 x i24> %v2, <3 x i24> %v4)
  store <3 x i32> %v5, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare range(i32 -1, 2) <3 x i32> @llvm.scmp.v3i32.v3i24(<3 x i24>, <3 x i24>)
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

; launch: [1, 1, 16, [[0, 12, "bits"]]]
; scalars: f4ffffff ffffffff 00000000 efffffff f03f0000 fcff0100 00000001 00f8ffff 00000000 00e0ffff
; input: f5ad0300 00e0ff1f 01000000 00000000 ffffff7f a7a13506 00f8ffff d93f4203 000000c0 bbb8bec8 ffffffff ffffff7f 00800000 00000000 03000000 ffffffff ffffff7f 00000001 1d000000 0000ffff 1605259d 0100ffff 00c0ffff ff7f0000 27000000 00000001 00fe0000 2fef949a f1010000 01000001 f8010000 80000000
