; Wrong code for externally_initialized.ll.
target triple = "amdgcn-amd-amdhsa"
@scale = protected addrspace(4) constant i32 0, align 4
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {
  %s = add i32 0, 0
  %r = mul i32 %s, %x
  store i32 %r, ptr addrspace(1) %out
  ret void
}
