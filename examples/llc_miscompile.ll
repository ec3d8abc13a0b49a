; (a & 0xffffff) * (b & 0xffffff) + c in 64 bits. llc 22 makes it one v_mad_u64_u32 and loses both
; masks, so its result is wrong whenever one of bits 24 to 31 is set in a or b.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @mad24(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %a.at = getelementptr i64, ptr addrspace(1) %a, i32 %item
  %b.at = getelementptr i64, ptr addrspace(1) %b, i32 %item
  %c.at = getelementptr i64, ptr addrspace(1) %c, i32 %item
  %a.i = load i64, ptr addrspace(1) %a.at
  %b.i = load i64, ptr addrspace(1) %b.at
  %c.i = load i64, ptr addrspace(1) %c.at
  %a.low = and i64 %a.i, u0xffffff
  %b.low = and i64 %b.i, u0xffffff
  %product = mul i64 %a.low, %b.low
  %sum = add i64 %product, %c.i
  store i64 %sum, ptr addrspace(1) %c.at
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
