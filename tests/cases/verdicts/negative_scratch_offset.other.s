; Wrong code for negative_scratch_offset.ll.
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.text
.globl k
.p2align 8
.type k,@function
k:
  s_add_u32 flat_scratch_lo, s2, s5
  s_addc_u32 flat_scratch_hi, s3, 0
  s_load_dwordx2 s[2:3], s[0:1], 0
  s_waitcnt lgkmcnt(0)
  s_and_b32 s0, s2, 31
  s_lshl_b32 s0, s0, 2
  s_add_u32 s0, s0, 4
  v_mov_b32 v0, s3
  scratch_store_dword off, v0, s0 offset:-4
  s_waitcnt vmcnt(0)
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 16
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_user_sgpr_flat_scratch_init 1
  .amdhsa_system_sgpr_private_segment_wavefront_offset 1
  .amdhsa_private_segment_fixed_size 256
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 256
    .max_flat_workgroup_size: 1024
    .wavefront_size: 64
    .sgpr_count: 22
    .vgpr_count: 8
    .args:
      - {.offset: 0, .size: 4, .value_kind: by_value}
      - {.offset: 4, .size: 4, .value_kind: by_value}
...
.end_amdgpu_metadata
