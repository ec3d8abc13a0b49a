; llc's straight-line strength reduction makes %q from %p and the step, as if %j could not wrap.
; With %i = 127 and %step = 1 the IR writes bytes 255 and 0, and the code bytes 255 and 256.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, i8 %i, i8 %step) {
  %middle = getelementptr inbounds i8, ptr addrspace(1) %out, i64 128
  %j = add i8 %i, %step
  %wide.i = sext i8 %i to i64
  %wide.j = sext i8 %j to i64
  %p = getelementptr inbounds i8, ptr addrspace(1) %middle, i64 %wide.i
  %q = getelementptr inbounds i8, ptr addrspace(1) %middle, i64 %wide.j
  store i8 1, ptr addrspace(1) %p
  store i8 2, ptr addrspace(1) %q
  ret void
}
