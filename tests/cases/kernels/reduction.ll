; A tree reduction in LDS: barriers in a loop, and a divergent branch between them.
@tile = internal addrspace(3) global [64 x i32] poison, align 4

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %x = load i32, ptr addrspace(1) %src
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  store i32 %x, ptr addrspace(3) %mine
  br label %round

round:
  %stride = phi i32 [ 16, %entry ], [ %half, %next ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %works = icmp ult i32 %t, %stride
  br i1 %works, label %add, label %next

add:
  %theirs = getelementptr i32, ptr addrspace(3) %mine, i32 %stride
  %a = load i32, ptr addrspace(3) %mine
  %b = load i32, ptr addrspace(3) %theirs
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(3) %mine
  br label %next

next:
  %half = lshr i32 %stride, 1
  %more = icmp ne i32 %half, 0
  br i1 %more, label %round, label %done

done:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %total = load i32, ptr addrspace(3) @tile
  %r = sub i32 %total, %x
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %r, ptr addrspace(1) %dst
  ret void
}
