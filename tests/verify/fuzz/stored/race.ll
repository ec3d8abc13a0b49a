; waveproof-fuzz-races: 1
; unsound: work-items race on input 0, yet it is proved
; replay: waveproof fuzz --replay campaign/unsound-0.ll
; settings: {"mcpu": "gfx1100", "mattr": "", "compiler": "waveproof", "seed": 1, "prove-every": 1, "races": true}
; launch: [128, [0, 1, 2, 3]]

@cells = internal addrspace(3) global [4096 x i8] poison, align 8

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %input) !reqd_work_group_size !0 {
  %sum = alloca i64, addrspace(5)
  store i64 0, ptr addrspace(5) %sum
  %n = and i32 %input, 3
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %wide = zext i32 %id to i64
  %own = mul i64 %wide, 72340172838076673
  %v0 = xor i32 %id, 127
  %v1 = mul i32 %v0, 4
  %v2 = and i32 %v1, 4095
  %v3 = getelementptr i8, ptr addrspace(3) @cells, i32 %v2
  %v4 = trunc i64 %own to i32
  store i32 %v4, ptr addrspace(3) %v3, align 4
  %v5 = add i32 %id, 0
  %v6 = mul i32 %v5, 4
  %v7 = and i32 %v6, 4095
  %v8 = getelementptr i8, ptr addrspace(3) @cells, i32 %v7
  %v9 = trunc i64 %own to i32
  store i32 %v9, ptr addrspace(3) %v8, align 4
  %result = load i64, ptr addrspace(5) %sum
  %mine = getelementptr i64, ptr addrspace(1) %out, i32 %id
  store i64 %result, ptr addrspace(1) %mine
  ret void
}

!0 = !{i32 128, i32 1, i32 1}
