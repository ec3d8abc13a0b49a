; The end of this store lies beyond the reach of an offset field.
; must: compile gfx1030 -> proved
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %at = getelementptr i8, ptr addrspace(1) %p, i32 1008
  store [264 x i32] zeroinitializer, ptr addrspace(1) %at
  ret void
}
