; Doubles each word of a buffer, but uses the loaded value too early. `waveproof check` says where.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
	.text
	.globl twice
	.p2align 8
	.type twice,@function
twice:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_lshlrev_b32 v0, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v1, v0, s[0:1]
	; s_waitcnt vmcnt(0)
	v_add_nc_u32 v1, v1, v1
	global_store_b32 v0, v1, s[0:1]
	s_endpgm
	.size twice, .-twice

	.rodata
	.p2align 6
	.amdhsa_kernel twice
		.amdhsa_kernarg_size 8
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_count 15
		.amdhsa_wavefront_size32 1
		.amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
		.amdhsa_next_free_sgpr 16
	.end_amdhsa_kernel

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: twice
    .symbol: twice.kd
    .args: [{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}]
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .max_flat_workgroup_size: 256
    .wavefront_size: 32
    .vgpr_count: 2
    .sgpr_count: 18
...
	.end_amdgpu_metadata
