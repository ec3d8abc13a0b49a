; llc copies only the low half of each word, with v_mov_b16, and then swaps all four bytes of the copy.
; miscompiled-by: llc-22 -O0 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i64, ptr addrspace(1) %in, i32 %id
  %x = load i64, ptr addrspace(1) %place
  %swapped = call i64 @llvm.bswap.i64(i64 %x)
  store i64 %swapped, ptr addrspace(1) %out
  ret void
}
