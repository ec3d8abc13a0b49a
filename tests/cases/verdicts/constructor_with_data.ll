; A constructor would never run.
; must: compile gfx1100 -> refused
target triple = "amdgcn-amd-amdhsa"
define internal void @f() {
  store i32 1, ptr addrspace(1) @a
  ret void
}
@a = protected addrspace(1) global i32 0
@llvm.global_ctors = appending global [1 x {i32,ptr,ptr}] [{i32,ptr,ptr} {i32 1, ptr @f, ptr getelementptr ({i8, [0 x i8]}, ptr addrspacecast (ptr addrspace(1) @a to ptr), i32 0, i32 1)}]
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  %v = load i32, ptr addrspace(1) @a
  store i32 %v, ptr addrspace(1) %o
  ret void
}
