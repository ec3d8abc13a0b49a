; globals.elf is this file as the first release compiled it for gfx1100, with its witness.
target triple = "amdgcn-amd-amdhsa"

@count = addrspace(1) global i32 5
@table = addrspace(4) constant [4 x i32] [i32 1, i32 2, i32 3, i32 4]

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %n
  %step = load i32, ptr addrspace(4) %at
  %old = atomicrmw or ptr addrspace(1) @count, i32 %step monotonic
  store i32 %old, ptr addrspace(1) %out
  ret void
}
