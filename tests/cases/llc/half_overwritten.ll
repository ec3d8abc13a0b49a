; waveproof-fuzz: 1
; mismatch: the simulator stopped: `global_load_d16_hi_u8 v0, v19, s[0:1] offset:118` at k+0xc0, lane 0, work-item (0, 0, 0) of group (0, 0, 0): v0 is overwritten with no wait on vmcnt for `flat_load_d16_b16 v0,
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/half_overwritten.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %region1 = alloca [16 x i32], align 16, addrspace(5)
  call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) align 16 %region1, ptr addrspace(1) align 16 %own.in, i32 64, i1 false)
  %v2 = addrspacecast ptr addrspace(5) %region1 to ptr
  %v3 = addrspacecast ptr addrspace(5) %region1 to ptr
  %v4 = getelementptr i8, ptr addrspace(1) %own.in, i32 84
  %v5 = load i32, ptr addrspace(1) %v4, align 4
  %v6 = and i32 %v5, 2
  %v7 = icmp eq i32 %v6, 0
  %v8 = select i1 %v7, ptr %v2, ptr %v3
  %v9 = load i32, ptr addrspace(1) %own.in, align 4
  %v10 = and i32 %v9, 15
  %v11 = getelementptr inbounds [2 x i8], ptr %v8, i32 %v10
  %v12 = getelementptr i8, ptr %v11, i32 26
  %v13 = load i16, ptr %v12, align 2, !nontemporal !0
  %v14 = getelementptr i8, ptr addrspace(1) %own.in, i32 118
  %v15 = load i16, ptr addrspace(1) %v14, align 2
  %v16 = trunc i16 %v15 to i8
  %v17 = zext i8 %v16 to i16
  store i16 %v13, ptr addrspace(1) %own.out, align 2
  %v18 = getelementptr i8, ptr addrspace(1) %own.out, i32 2
  store i16 %v17, ptr addrspace(1) %v18, align 2
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) noalias writeonly captures(none), ptr addrspace(1) noalias readonly captures(none), i32, i1 immarg)
attributes #0 = { "amdgpu-flat-work-group-size"="1,1024" }

!0 = !{i32 1}

; launch: [1, 1, 16, [[0, 2, "bits"], [2, 2, "bits"]]]
; scalars: 80ffffff ffffffff 00180000 e40a1a3d ffffff3f 00000080 c0ffffff 11000000 e1fffa0f 0e06246b
; input: 01000100 00000000 a5e9074a c1ffffff 5d5a0000 00008000 0000feff 0cfe1a6e 0000feff fe7f0000 80000000 00000000 f1ffffff bbef6ed8 03000000 000000ff ffffffff 01000100 0080ffff 0080ffff 00000000 0080ffff 0080ffff 7f000000 00000000 00000000 0d00f5ff 80000100 fefffeff 7db98100 42d47b8c 0006f5ff
