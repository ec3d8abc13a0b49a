; Wrong code for wrong_global.ll.
target triple = "amdgcn-amd-amdhsa"
@first = protected addrspace(1) global i32 0, align 4
@second = protected addrspace(1) global i32 0, align 4
define amdgpu_kernel void @k(i32 %x) {
  store i32 %x, ptr addrspace(1) @first
  ret void
}
