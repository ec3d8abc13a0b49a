"""Small kernels that share memory, for both ways of finding races."""

BARRIER = """fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""


def kernel(body, items=128):
    """`%mine` is the work-item's cell of LDS, and `%theirs` that of the item 64 further on."""
    size = f'"amdgpu-flat-work-group-size"="{items},{items}"' if items else ""
    return f"""@cells = internal addrspace(3) global [2048 x i32] poison, align 16

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {size} {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %other = xor i32 %id, 64
  %mine = getelementptr i32, ptr addrspace(3) @cells, i32 %id
  %theirs = getelementptr i32, ptr addrspace(3) @cells, i32 %other
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  {body.replace("BARRIER", BARRIER)}
  ret void
}}
"""


EXCHANGE = """store i32 %id, ptr addrspace(3) %mine
  BARRIER
  %got = load i32, ptr addrspace(3) %theirs
  store i32 %got, ptr addrspace(1) %own"""

LOOP = """br label %loop
loop:
  %trip = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [%id, %entry], [%more, %loop]
  store i32 %sum, ptr addrspace(3) %mine
  BARRIER
  %got = load i32, ptr addrspace(3) %theirs
  %twice = shl i32 %got, 1
  %more = add i32 %twice, %sum
  AGAIN
  %next = add i32 %trip, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  store i32 %more, ptr addrspace(1) %own"""
