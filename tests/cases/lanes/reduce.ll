; A reduction of the lanes that take a branch, a write of one lane, and inline assembly.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %x = load i32, ptr addrspace(1) %src
  %low = and i32 %x, 7
  %takes = icmp ult i32 %low, 2
  br i1 %takes, label %some, label %join
some:
  %sum = call i32 @llvm.amdgcn.wave.reduce.add.i32(i32 %x, i32 0)
  br label %join
join:
  %y = phi i32 [ %x, %entry ], [ %sum, %some ]
  %z = call i32 @llvm.amdgcn.writelane.i32(i32 9, i32 3, i32 %y)
  %r = call i32 asm "v_xor_b32 $0, $1, $2", "=v,v,v"(i32 %z, i32 %t)
  store i32 %r, ptr addrspace(1) %dst
  ret void
}
