; waveproof-fuzz: 1
; crash: LLVM: LLVM ERROR: Cannot select: i32,ch = AtomicLoadUSubSat<(load store syncscope("agent-one-as") monotonic (s32) on %ir.v2, addrspace 3)> # D:1 , ,
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/usub_sat.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

@lds = internal addrspace(3) global [1 x [64 x i8]] poison, align 16

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %region1 = getelementptr [1 x [64 x i8]], ptr addrspace(3) @lds, i32 0, i32 %item
  call void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) align 16 %region1, ptr addrspace(1) align 16 %own.in, i32 64, i1 false)
  %v2 = getelementptr i8, ptr addrspace(3) %region1, i32 60
  %v3 = atomicrmw usub_sat ptr addrspace(3) %v2, i32 %a2 syncscope("agent-one-as") monotonic, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) noalias writeonly captures(none), ptr addrspace(1) noalias readonly captures(none), i32, i1 immarg)
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 16, []]
; scalars: 00000000 01000000 20000000 0000f0ff a6df3433 34000000 0138007c 01800000 2e2bfe26 0ed399d3
; input: 01000000 0000e043 ffbf007e 7bd5ced0 00ffffff efffffff 02000000 00000000 78da24fd aaa5e52c 00000000 00000040 ae338a60 00f8ff03 000000fe 03000000 c154b3d1 00fc007e 5a160000 1f000000 0080ff83 095100bc 007c0100 007c0080 003ebcd4 018000c4 02000000 35000000 81eaf522 e0ffff07 8d8a1100 54000000
