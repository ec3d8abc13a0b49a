; C = A * B on gfx942's matrix unit. A is m by k and B is k by n, in halves; C is in floats.
; All are row-major, and all three sizes are multiples of 32.
;
; A group of 256 work-items computes a 32 by 32 tile of C, and each of its four waves a quarter.
; The group brings one tile of A and one of B at a time into local memory.
target triple = "amdgcn-amd-amdhsa"

@tile_a = internal addrspace(3) global [32 x [32 x half]] poison, align 8
@tile_b = internal addrspace(3) global [32 x [32 x half]] poison, align 8

define amdgpu_kernel void @matmul(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c,
                                  i32 %n, i32 %k) "amdgpu-flat-work-group-size"="256,256" {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group.x = call i32 @llvm.amdgcn.workgroup.id.x()
  %group.y = call i32 @llvm.amdgcn.workgroup.id.y()
  %left = shl i32 %group.x, 5
  %top = shl i32 %group.y, 5

  ; Each work-item copies four adjacent elements of either tile.
  %copy.row = lshr i32 %item, 3
  %item.4 = shl i32 %item, 2
  %copy.column = and i32 %item.4, 28
  %a.row = add i32 %top, %copy.row
  %b.column = add i32 %left, %copy.column
  %a.to = getelementptr half, ptr addrspace(3) @tile_a, i32 %item.4
  %b.to = getelementptr half, ptr addrspace(3) @tile_b, i32 %item.4

  ; Lane 16 * q + i has elements 4 * q to 4 * q + 3 of row i of A, and of column i of B and of C.
  %i = and i32 %item, 15
  %item.quarter = lshr i32 %item, 2
  %first = and i32 %item.quarter, 12
  %second = add i32 %first, 16
  %wave.top = and i32 %copy.row, 16
  %wave.left = and i32 %item.quarter, 16
  %row = add i32 %wave.top, %i
  %column = add i32 %wave.left, %i
  br label %step

step:
  %depth = phi i32 [ 0, %entry ], [ %next, %step ]
  %sum = phi <4 x float> [ zeroinitializer, %entry ], [ %sum.2, %step ]
  %a.column = add i32 %depth, %copy.column
  %b.row = add i32 %depth, %copy.row
  %a.index = call i64 @index(i32 %a.row, i32 %a.column, i32 %k)
  %b.index = call i64 @index(i32 %b.row, i32 %b.column, i32 %n)
  %a.from = getelementptr half, ptr addrspace(1) %a, i64 %a.index
  %b.from = getelementptr half, ptr addrspace(1) %b, i64 %b.index
  %a.part = load <4 x half>, ptr addrspace(1) %a.from, align 8
  %b.part = load <4 x half>, ptr addrspace(1) %b.from, align 8
  store <4 x half> %a.part, ptr addrspace(3) %a.to, align 8
  store <4 x half> %b.part, ptr addrspace(3) %b.to, align 8
  call void @barrier()
  %sum.1 = call <4 x float> @multiply(i32 %row, i32 %column, i32 %first, <4 x float> %sum)
  %sum.2 = call <4 x float> @multiply(i32 %row, i32 %column, i32 %second, <4 x float> %sum.1)
  call void @barrier()
  %next = add i32 %depth, 32
  %more = icmp ult i32 %next, %k
  br i1 %more, label %step, label %done

done:
  %wave.row = add i32 %wave.top, %first
  %c.row = add i32 %top, %wave.row
  %c.column = add i32 %left, %column
  %c.index = call i64 @index(i32 %c.row, i32 %c.column, i32 %n)
  %stride = zext i32 %n to i64
  %c.0 = getelementptr float, ptr addrspace(1) %c, i64 %c.index
  %c.1 = getelementptr float, ptr addrspace(1) %c.0, i64 %stride
  %c.2 = getelementptr float, ptr addrspace(1) %c.1, i64 %stride
  %c.3 = getelementptr float, ptr addrspace(1) %c.2, i64 %stride
  %d.0 = extractelement <4 x float> %sum.2, i32 0
  %d.1 = extractelement <4 x float> %sum.2, i32 1
  %d.2 = extractelement <4 x float> %sum.2, i32 2
  %d.3 = extractelement <4 x float> %sum.2, i32 3
  store float %d.0, ptr addrspace(1) %c.0
  store float %d.1, ptr addrspace(1) %c.1
  store float %d.2, ptr addrspace(1) %c.2
  store float %d.3, ptr addrspace(1) %c.3
  ret void
}

; Adds the wave's product over 16 elements, of which this lane brings four, from %start on.
define internal <4 x float> @multiply(i32 %row, i32 %column, i32 %start, <4 x float> %sum)
    alwaysinline convergent {
  %a.at = getelementptr [32 x half], ptr addrspace(3) @tile_a, i32 %row, i32 %start
  %a = load <4 x half>, ptr addrspace(3) %a.at, align 8
  %at.0 = getelementptr inbounds [32 x half], ptr addrspace(3) @tile_b, i32 %start, i32 %column
  %at.1 = getelementptr inbounds [32 x half], ptr addrspace(3) %at.0, i32 1
  %at.2 = getelementptr inbounds [32 x half], ptr addrspace(3) %at.0, i32 2
  %at.3 = getelementptr inbounds [32 x half], ptr addrspace(3) %at.0, i32 3
  %b.0 = load half, ptr addrspace(3) %at.0
  %b.1 = load half, ptr addrspace(3) %at.1
  %b.2 = load half, ptr addrspace(3) %at.2
  %b.3 = load half, ptr addrspace(3) %at.3
  %one = insertelement <4 x half> poison, half %b.0, i32 0
  %two = insertelement <4 x half> %one, half %b.1, i32 1
  %three = insertelement <4 x half> %two, half %b.2, i32 2
  %b = insertelement <4 x half> %three, half %b.3, i32 3
  %d = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(
      <4 x half> %a, <4 x half> %b, <4 x float> %sum, i32 0, i32 0, i32 0)
  ret <4 x float> %d
}

define internal i64 @index(i32 %row, i32 %column, i32 %width) alwaysinline {
  %start = mul i32 %row, %width
  %index = add i32 %start, %column
  %wide = zext i32 %index to i64
  ret i64 %wide
}

define internal void @barrier() alwaysinline convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}
