; Every launch makes at least 16 trips, so a bound of 2 covers none.
; must: other gfx1100 -> refuted unknown
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %m, float %x) {
entry:
  %n = or i32 %m, 16
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %a = phi float [%x, %entry], [%b, %loop]
  %b = fmul fast float %a, %x
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  store float %b, ptr addrspace(1) %out
  ret void
}
