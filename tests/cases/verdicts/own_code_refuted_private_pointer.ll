; The kernel is well defined where %debug is 0.
; must: compile gfx1100 -> proved unknown refused
define amdgpu_kernel void @k(ptr addrspace(5) %p, ptr addrspace(1) %out, i32 %debug) {
  %on = icmp ne i32 %debug, 0
  br i1 %on, label %log, label %done
log:
  store volatile i32 %debug, ptr addrspace(5) %p
  br label %done
done:
  store i32 1, ptr addrspace(1) %out
  ret void
}
