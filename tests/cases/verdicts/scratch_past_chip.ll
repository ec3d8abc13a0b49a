; A lane of gfx942 has at most 131,056 bytes of scratch memory.
; must: compile gfx942 -> refused
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  %t = alloca [40000 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %t, i32 %n
  store volatile i32 1, ptr addrspace(5) %at
  %v = load volatile i32, ptr addrspace(5) %at
  store i32 %v, ptr addrspace(1) %p
  ret void
}
