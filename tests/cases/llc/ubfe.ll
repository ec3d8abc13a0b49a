; waveproof-fuzz: 1
; mismatch: work-item 0 has 0xfffffff1 at byte 0, where 0x003ffff1 is right
; replay: waveproof fuzz --llc llc-22 --replay tests/fuzz/llc/ubfe.ll
; settings: {"mcpu": "gfx900", "mattr": "", "compiler": "llvm", "llc": "llc-22"}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p8:128:128-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = call i32 @llvm.amdgcn.ubfe.i32(i32 -15, i32 8388608, i32 149641046)
  store i32 %v1, ptr addrspace(1) %own.out, align 4
  ret void
}

declare i32 @llvm.amdgcn.ubfe.i32(i32, i32, i32)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

; launch: [1, 1, 16, [[0, 4, "bits"]]]
; scalars: 00000080 00000000 aca0f9cb 3dd31251 ff03017c f7dbf85b 80ffffff ffffffff b5026702 00000078
; input: 4dc9bc1e 659c3700 00444b4f 00feffc0 10000000 0000c000 013ef85b 18316c54 00000000 0000fcff 01fc01c4 bcd40080 00fc0100 007efffb 1c570000 fdffffff 00f00100 db290000 058d53ae 5d010000 0100ffff ffffffff 010000ff ffffffff c1ffffff ff01cc74 e519ae64 0e7fb6ef 0000c0ff 0100ffff 35000000 00000000
