; Firmware that preloads arguments enters 256 bytes into the code.
; must: check gfx942 -> refuted
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.text
.globl k
.p2align 8
.type k,@function
k:
  s_endpgm                      ; for firmware that cannot preload
  .p2align 8
  v_lshlrev_b32 v0, 2, v0       ; the real entry; s[2:3] is the preloaded pointer
  global_load_dword v1, v0, s[2:3]
  v_add_u32 v1, 1, v1           ; no wait
  global_store_dword v0, v1, s[2:3]
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_user_sgpr_kernarg_preload_length 2
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 8
.end_amdhsa_kernel
