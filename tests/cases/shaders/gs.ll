; The second half of a merged wave: scratch memory through s5 and s8, stores, and a message.
; scalars: OUT 9 0 0 0 64
define amdgpu_gs void @main(<4 x i32> inreg %out, i32 inreg %wave, i32 inreg %scratch,
                            i64 inreg %unused, i32 inreg %table, i32 %id, i32 %seed) {
entry:
  %private = alloca [4 x i32], addrspace(5)
  store volatile <4 x i32> <i32 7, i32 11, i32 13, i32 17>, ptr addrspace(5) %private, align 4
  %index = and i32 %seed, 3
  %place = getelementptr i32, ptr addrspace(5) %private, i32 %index
  %factor = load volatile i32, ptr addrspace(5) %place
  %odd = trunc i32 %id to i1
  br i1 %odd, label %emit, label %done
emit:
  %product = mul i32 %factor, %seed
  %short = trunc i32 %product to i16
  %low = and i32 %id, 63
  %slot = shl i32 %low, 1
  %offset = add i32 %slot, 40
  call void @llvm.amdgcn.raw.buffer.store.i16(i16 %short, <4 x i32> %out, i32 %offset, i32 0, i32 0)
  br label %done
done:
  call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %wave)
  ret void
}
