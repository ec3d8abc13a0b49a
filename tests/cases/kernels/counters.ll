; Atomics on uniform addresses, for which llc lets one lane act for the wave.
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %x = load i32, ptr addrspace(1) %src
  %odd = trunc i32 %x to i1
  br i1 %odd, label %count, label %done

count:
  %counter = getelementptr i32, ptr addrspace(1) %out, i32 200
  %ticket = atomicrmw add ptr addrspace(1) %counter, i32 3 syncscope("agent") monotonic,
      !amdgpu.no.fine.grained.memory !{}
  %balance = getelementptr i32, ptr addrspace(1) %out, i32 201
  %before = atomicrmw sub ptr addrspace(1) %balance, i32 %x syncscope("agent") monotonic,
      !amdgpu.no.fine.grained.memory !{}
  %both = xor i32 %ticket, %before
  %dst = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %both, ptr addrspace(1) %dst
  %least = getelementptr i32, ptr addrspace(1) %out, i32 202
  %unused = atomicrmw umin ptr addrspace(1) %least, i32 %x syncscope("agent") monotonic,
      !amdgpu.no.fine.grained.memory !{}
  br label %done

done:
  ret void
}
