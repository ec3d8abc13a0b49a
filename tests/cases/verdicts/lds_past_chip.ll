; A work-group has 64 KiB of LDS.
; must: compile gfx1100 -> refused
target triple = "amdgcn-amd-amdhsa"

@t = addrspace(3) global [20480 x float] poison

define amdgpu_kernel void @k(i32 %n) {
  %at = getelementptr float, ptr addrspace(3) @t, i32 %n
  store volatile float 1.0, ptr addrspace(3) %at
  ret void
}
