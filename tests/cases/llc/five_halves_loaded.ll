; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: Cannot select: f32 = Constant<-1>
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/five_halves_loaded.ll
; settings: {"mcpu": "gfx1030", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.out = getelementptr [32 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %in, i32 98
  %v2 = load <5 x half>, ptr addrspace(1) %v1, align 2
  %v3 = fpext <5 x half> %v2 to <5 x float>
  store <5 x float> %v3, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 32, [[0, 20, "f32"]]]
; scalars: 7f000000 00000000 00fc0100 49cc656d 0100ffff ff7f0000 000000f8 1d000000 21000000 0000e0ff
; input: 00008000 5c1b1140 f6ffffff 3d000000 ff430038 f7db00fc f85bf9db ff7be396 965401fc fdca0000 0000c0ff ffff7fff 3574fffb 0180f9db 38d6017c ea54003c 00000080 010000df efffffff 010000c0 a0050000 01fc37d2 00008000 0100807f f5ffffff 10980200 ffff7f00 010080ff ffff7fbf 00008000 ffff7f00 000080c0
