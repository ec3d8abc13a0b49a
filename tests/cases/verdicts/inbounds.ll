; An address outside its object is poison.
; must: other gfx1100 -> proved unknown
target triple = "amdgcn-amd-amdhsa"
@l = addrspace(3) global [4 x i8] poison
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %x)  {
  %p = getelementptr inbounds i8, ptr addrspace(3) @l, i32 %x
  %a = ptrtoint ptr addrspace(3) %p to i32
  %b = ptrtoint ptr addrspace(3) @l to i32
  %d = sub i32 %a, %b
  store i32 %d, ptr addrspace(1) %o
  ret void
}
