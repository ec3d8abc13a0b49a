; One wait state after the wide store is enough.
; must: check gfx942 -> proved

	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.text
	.globl k
	.p2align 8
	.type k,@function
k:
	s_load_dwordx2 s[4:5], s[0:1], 0x8
	s_movk_i32 s6, 0x1000
	s_mov_b32 s7, 0x20000
	s_mov_b32 s8, 64
	v_lshlrev_b32 v1, 4, v0
	v_cvt_f32_u32 v4, v0
	v_mov_b32 v5, 1.0
	v_mov_b32 v6, 2.0
	v_mov_b32 v7, 4.0
	s_waitcnt lgkmcnt(0)
	buffer_store_dwordx4 v[4:7], v1, s[4:7], s8 offen
	s_nop 0
	v_pk_add_f32 v[4:5], v[6:7], v[6:7]
	s_nop 0
	buffer_store_dwordx2 v[4:5], v1, s[4:7], s8 offen offset:2048
	s_endpgm
	.size k, .-k

	.rodata
	.p2align 6
	.amdhsa_kernel k
		.amdhsa_kernarg_size 16
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_group_segment_fixed_size 0
		.amdhsa_accum_offset 32
		.amdhsa_next_free_vgpr 32
		.amdhsa_next_free_sgpr 24
	.end_amdhsa_kernel

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global}
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 64
    .wavefront_size: 64
    .vgpr_count: 32
    .sgpr_count: 30
...
	.end_amdgpu_metadata
