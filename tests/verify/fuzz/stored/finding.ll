; waveproof-fuzz: 1
; mismatch: a sample of the format
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "waveproof", "seed": 1}

target datalayout = "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1"
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %a, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own.in = getelementptr [128 x i8], ptr addrspace(1) %in, i32 %item
  %own.out = getelementptr [16 x i8], ptr addrspace(1) %out, i32 %item
  %v1 = getelementptr i8, ptr addrspace(1) %own.in, i32 112
  %v2 = load i32, ptr addrspace(1) %v1, align 4
  %v3 = add i32 %a2, %v2
  store i32 %v3, ptr addrspace(1) %own.out, align 4
  ret void
}

declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; launch: [1, 2, 16, [[0, 4, "bits"]]]
; scalars: 7bd5d47e 446fcec2 0000feff 06000000 f2ffffff 00f80300 2f000000 0080ffff 000000f0 7e1007d7
; input: 4a020200 0000feff eb88a20d 00000100 ff7f0000 ffffff7f eb37dd28 3f993b1d 3f000000 fffeffff 00010000 0e1e0000 00fcffff 7476d058 01000001 37000000 f0ff0f00 b3490700 fdffffff 02000000 b168c6f3 3f000000 e1ffffff 1f000000 f887b002 7fffffff 06000000 28000000 80000000 0b000000 ffffffbf fdffffff
; input: c1ffffff 6686c9cd 0f000000 01800000 1c000000 00000000 00000080 00800000 99000000 5d4e3c92 8c020000 010000c0 a2020000 26000000 32000000 0000ffff 01000080 3f000000 3e1a61ad 80ffffff 000000fc ffffff00 0080ffff 010000ff 5a375dcc c0ffff00 0000007e 15000000 0000f83f c07966bd 0b000000 860e2800
