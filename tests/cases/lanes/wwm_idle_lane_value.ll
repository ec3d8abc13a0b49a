; Lanes 0 and 3 read what set.inactive gives an idle neighbour.
; threads: 4
; in: 00000001 00000000 00000000 00000001
; out: 00000022 00000000 00000000 00000022

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %flag = load i32, ptr addrspace(1) %src
  store i32 0, ptr addrspace(1) %dst
  %on = icmp ne i32 %flag, 0
  br i1 %on, label %ask, label %done

ask:
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 4369, i32 8738)
  %byte = and i32 %all, 255
  %next = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %byte, i32 177, i32 15, i32 15, i1 true)
  %seen = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %next)
  store i32 %seen, ptr addrspace(1) %dst
  br label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
declare i32 @llvm.amdgcn.workitem.id.x()
