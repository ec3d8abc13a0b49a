; No launch gets past the store within two trips.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %o)  {
  %d = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %dp = getelementptr i8, ptr addrspace(4) %d, i32 4
  %w = load i16, ptr addrspace(4) %dp, align 4
  %e = icmp ule i16 %w, 1024
  %g = icmp ugt i16 %w, 512
  br i1 %g, label %pre, label %end
pre:
  %n = select i1 %e, i32 100, i32 1
  br label %l
l:
  %i = phi i32 [0,%pre],[%j,%l]
  %h = phi i32 [1,%pre],[%h2,%l]
  %m = mul i32 %h, %h
  %h2 = add i32 %m, 3
  %j = add i32 %i, 1
  %c = icmp ult i32 %j, %n
  br i1 %c, label %l, label %s
s:
  store i32 %h2, ptr addrspace(1) %o
  br label %end
end:
  ret void
}
