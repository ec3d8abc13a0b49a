; waveproof-fuzz: 1
; illegal: xnack-replay: a replay of this run would find v4 overwritten: `buffer_store_dword v5, off, s[0:3], 0 offset:4` at 0x88, then `global_load_dword v5, v[1:2], off` at 0x100; insert `s_nop 0` before the s
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/replay.ll
; settings: {"mcpu": "gfx900", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

@lds = internal addrspace(3) global [1 x [64 x i8]] poison, align 16

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [80 x i8], ptr addrspace(1) %out, i32 %item
  %region12 = getelementptr i8, ptr addrspace(1) %own.out, i32 0
  %region30 = getelementptr [1 x [64 x i8]], ptr addrspace(3) @lds, i32 0, i32 %item
  call void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) align 16 %region30, ptr addrspace(1) align 16 %own.in, i32 64, i1 false)
  %region33 = alloca [16 x i32], align 16, addrspace(5)
  call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) align 16 %region33, ptr addrspace(1) align 16 %own.in, i32 64, i1 false)
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 76
  %v2 = load i32, ptr addrspace(1) %v1, align 4
  %v3 = bitcast i32 %v2 to i32
  %v4 = getelementptr i8, ptr addrspace(1) %own.in, i32 20
  %v5 = load i32, ptr addrspace(1) %v4, align 4
  %v10 = icmp ugt i32 %v3, %v3
  br i1 %v10, label %arm8, label %arm9

arm8:
  %v13 = and i32 %v5, 3
  %v14 = add nsw i32 %v13, -1
  %v15 = add nsw i32 %v14, 1
  %v16 = getelementptr inbounds [8 x i8], ptr addrspace(1) %region12, i32 %v15
  %v17 = getelementptr i8, ptr addrspace(1) %v16, i32 32
  %v18 = getelementptr i8, ptr addrspace(1) %in, i32 48
  %v19 = load i64, ptr addrspace(1) %v18, align 8
  %v20 = atomicrmw nand ptr addrspace(1) %v17, i64 %v19 release, align 8
  %v23 = getelementptr i8, ptr addrspace(1) %own.out, i32 64
  store i64 %v20, ptr addrspace(1) %v23, align 8
  br label %arm9

arm9:
  %v25 = getelementptr i8, ptr addrspace(1) %own.in, i32 108
  %v26 = load i32, ptr addrspace(1) %v25, align 4
  br label %join7

join7:
  %v28 = load i32, ptr addrspace(1) %own.in, align 4
  %v29 = add i32 %v26, %v28
  %v31 = getelementptr i8, ptr addrspace(3) %region30, i32 14
  %v32 = load i32, ptr addrspace(3) %v31, align 2
  %v34 = getelementptr i8, ptr addrspace(1) %in, i32 20
  %v35 = load i32, ptr addrspace(1) %v34, align 4
  %v36 = and i32 %v35, 7
  %v37 = getelementptr inbounds [4 x i8], ptr addrspace(5) %region33, i32 %v36
  %v38 = getelementptr i8, ptr addrspace(5) %v37, i32 20
  store i32 %v32, ptr addrspace(5) %v38, align 4
  %v39 = getelementptr i8, ptr addrspace(1) %own.out, i32 72
  store i32 %v29, ptr addrspace(1) %v39, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) noalias writeonly captures(none), ptr addrspace(1) noalias readonly captures(none), i32, i1 immarg)
declare void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) noalias writeonly captures(none), ptr addrspace(1) noalias readonly captures(none), i32, i1 immarg)
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 1, 80, [[0, 64, "bits"], [64, 8, "bits"], [72, 4, "bits"]]]
; scalars: 000000f0 ff7f0000 61000000 80ffff7f 0000f0ff ff7fffff 81000000 03000000 ff000000 95995cce
; input: 000000f0 c105c721 81186a2e 000000ff efffffff f6ffffff 442d2e17 1d000000 03000000 00010000 80ffffff f0ffffff 48030000 67bddb52 84669ff0 000000ff efffffff 1aa3bf6a ffff7fff ffffff7f 7130d4e6 21000000 03000000 00001800 765b0000 010000ff 21bf6315 19000000 01800000 01000080 11000000 0000f807
