; Wrong code for fast_math_udiv.ll.
.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
.text
.globl k
.p2align 8
.type k,@function
k:
  s_mov_b64 s[4:5], s[0:1]
  s_load_b256 s[0:7], s[4:5], 0x0
  s_waitcnt lgkmcnt(0)
  v_cvt_f32_u32_e32 v0, s5
  s_sub_i32 s8, 0, s5
  v_mul_f32_e64 v2, s6, s6
  v_rcp_iflag_f32_e32 v0, v0
  s_waitcnt_depctr depctr_va_vdst(0)
  v_mul_f32_e32 v0, 0x4f800000, v0  ; the fault: 0x4f7ffffe is right
  v_cvt_u32_f32_e32 v0, v0
  v_readfirstlane_b32 s7, v0
  v_mov_b32_e32 v0, 0
  s_mul_i32 s8, s8, s7
  s_mul_hi_u32 s8, s7, s8
  s_add_i32 s7, s7, s8
  s_mul_hi_u32 s7, s4, s7
  s_mul_i32 s8, s7, s5
  s_sub_i32 s4, s4, s8
  s_add_i32 s8, s7, 1
  s_sub_i32 s9, s4, s5
  s_cmp_ge_u32 s4, s5
  s_cselect_b32 s7, s8, s7
  s_cselect_b32 s4, s9, s4
  s_add_i32 s8, s7, 1
  s_cmp_ge_u32 s4, s5
  s_cselect_b32 s4, s8, s7
  v_mov_b32_e32 v1, s4
  s_clause 0x1
  global_store_b32 v0, v1, s[0:1]
  global_store_b32 v0, v2, s[2:3]
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 28
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 16
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_user_sgpr_count 15
  .amdhsa_wavefront_size32 1
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .kernarg_segment_size: 28
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 1024
    .wavefront_size: 32
    .sgpr_count: 22
    .vgpr_count: 8
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.offset: 16, .size: 4, .value_kind: by_value}
      - {.offset: 20, .size: 4, .value_kind: by_value}
      - {.offset: 24, .size: 4, .value_kind: by_value}
...
.end_amdgpu_metadata
