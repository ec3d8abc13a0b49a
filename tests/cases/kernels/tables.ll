; A private array with a run-time index, a constant table, scalar loads and narrow accesses.
@primes = internal addrspace(4) constant [8 x i16] [i16 2, i16 3, i16 5, i16 7, i16 11, i16 13, i16 -17, i16 19], align 2

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %cells = alloca [8 x i32], align 4, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %x = load i32, ptr addrspace(1) %src
  br label %fill

fill:
  %i = phi i32 [ 0, %entry ], [ %i.next, %fill ]
  %common.p = getelementptr i32, ptr addrspace(1) %in, i32 %i
  %common = load i32, ptr addrspace(1) %common.p
  %value = xor i32 %common, %x
  %cell = getelementptr i32, ptr addrspace(5) %cells, i32 %i
  store i32 %value, ptr addrspace(5) %cell
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i.next, 8
  br i1 %more, label %fill, label %pick

pick:
  %index = and i32 %x, 7
  %picked.p = getelementptr i32, ptr addrspace(5) %cells, i32 %index
  %picked = load i32, ptr addrspace(5) %picked.p
  %prime.p = getelementptr i16, ptr addrspace(4) @primes, i32 %index
  %prime = load i16, ptr addrspace(4) %prime.p
  %wide = sext i16 %prime to i32
  %r = add i32 %picked, %wide
  %dst = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %t
  store i32 %r, ptr addrspace(1) %dst
  %byte.p = getelementptr i8, ptr addrspace(1) %dst, i32 1
  %byte = trunc i32 %x to i8
  store i8 %byte, ptr addrspace(1) %byte.p
  %again = load i32, ptr addrspace(1) %dst
  %second = getelementptr i32, ptr addrspace(1) %dst, i32 1
  %triple = mul i32 %again, 3
  store i32 %triple, ptr addrspace(1) %second
  ret void
}
