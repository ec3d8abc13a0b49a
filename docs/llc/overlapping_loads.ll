; %a and %b overlap by half. After %both, the load-store vectorizer takes them for one element, and replaces %b with %a.
; The IR stores bytes 8 to 15 of %in last, and the code bytes 4 to 11.
; miscompiled-by: llc-22 -O2 gfx1100
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %both = load <2 x i64>, ptr addrspace(1) %in, align 4
  %a.at = getelementptr i8, ptr addrspace(1) %in, i32 4
  %a = load i64, ptr addrspace(1) %a.at, align 4
  %b.at = getelementptr i8, ptr addrspace(1) %in, i32 8
  %b = load i64, ptr addrspace(1) %b.at, align 4
  store <2 x i64> %both, ptr addrspace(1) %out
  %a.to = getelementptr i8, ptr addrspace(1) %out, i32 16
  store i64 %a, ptr addrspace(1) %a.to
  %b.to = getelementptr i8, ptr addrspace(1) %out, i32 24
  store i64 %b, ptr addrspace(1) %b.to
  ret void
}
