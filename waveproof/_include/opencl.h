// OpenCL's work-item and barrier functions, for the ABI that waveproof's objects declare.
// They are included ahead of each .cl file, so that those of a device library are never used.

#define __WP static inline __attribute__((always_inline, overloadable))

// Defines name(axis) from an expression in the axis' letter and number.
#define __WP_PER_AXIS(name, beyond, of)    \
  __WP size_t name(uint axis) {            \
    switch (axis) {                        \
    case 0: return of(x, 0);               \
    case 1: return of(y, 1);               \
    case 2: return of(z, 2);               \
    default: return beyond;                \
    }                                      \
  }

#ifdef __AMDGCN__

// The hidden arguments of code object version 5, by type and byte offset.
#define __WP_HIDDEN(type, offset) \
  (*(constant type *)((constant char *)__builtin_amdgcn_implicitarg_ptr() + (offset)))
#define __WP_WHOLE_GROUPS(n) __WP_HIDDEN(uint, 4 * n)
#define __WP_FULL_SIZE(a, n) (uint) __WP_HIDDEN(ushort, 12 + 2 * n)
#define __WP_OFFSET(a, n) __WP_HIDDEN(ulong, 40 + 8 * n)
#define __WP_AXES __WP_HIDDEN(ushort, 64)
#if __OPENCL_C_VERSION__ >= 200  // only then may the last group be smaller
#define __WP_LEFT_OVER(n) (uint) __WP_HIDDEN(ushort, 18 + 2 * n)
#else
#define __WP_LEFT_OVER(n) 0u
#endif

#define __WP_ITEM(a, n) __builtin_amdgcn_workitem_id_##a()
#define __WP_GROUP(a, n) __builtin_amdgcn_workgroup_id_##a()
#define __WP_GROUPS(a, n) __WP_WHOLE_GROUPS(n) + (__WP_LEFT_OVER(n) != 0)
#define __WP_GRID_SIZE(a, n) __WP_WHOLE_GROUPS(n) * __WP_FULL_SIZE(a, n) + __WP_LEFT_OVER(n)
#define __WP_SIZE(a, n)                                                          \
  __WP_LEFT_OVER(n) && __WP_GROUP(a, n) == __WP_WHOLE_GROUPS(n) ? __WP_LEFT_OVER(n) \
                                                                : __WP_FULL_SIZE(a, n)
#define __WP_FENCE(order) __builtin_amdgcn_fence(order, "workgroup")

// s_barrier only makes the waves meet. The fences make their stores visible to each other.
#define __WP_BARRIER(scope)                          \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, scope);   \
  __builtin_amdgcn_s_barrier();                      \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope)

#else  // R600, with Mesa's implicit arguments: the number of axes, then an offset for each

#define __WP_IMPLICIT(n) ((__attribute__((address_space(7))) uint *)__builtin_r600_implicitarg_ptr())[n]
#define __WP_AXES __WP_IMPLICIT(0)
#define __WP_OFFSET(a, n) __WP_IMPLICIT(1 + n)

#define __WP_DECLARE_SIZES(a)                                           \
  uint __wp_groups_##a(void) __asm("llvm.r600.read.ngroups." #a);       \
  uint __wp_grid_size_##a(void) __asm("llvm.r600.read.global.size." #a); \
  uint __wp_size_##a(void) __asm("llvm.r600.read.local.size." #a);
__WP_DECLARE_SIZES(x)
__WP_DECLARE_SIZES(y)
__WP_DECLARE_SIZES(z)
void __wp_group_barrier(void) __asm("llvm.r600.group.barrier");

#define __WP_ITEM(a, n) __builtin_r600_read_tidig_##a()
#define __WP_GROUP(a, n) __builtin_r600_read_tgid_##a()
#define __WP_GROUPS(a, n) __wp_groups_##a()
#define __WP_GRID_SIZE(a, n) __wp_grid_size_##a()
#define __WP_SIZE(a, n) __wp_size_##a()
#define __WP_FULL_SIZE __WP_SIZE
#define __WP_FENCE(order) __atomic_thread_fence(order)
#define __WP_BARRIER(scope) __wp_group_barrier()

#endif

#define __WP_IN_GRID(a, n) (uint)(__WP_GROUP(a, n) * __WP_FULL_SIZE(a, n) + __WP_ITEM(a, n))

__WP_PER_AXIS(__wp_local_id, 0, __WP_ITEM)
__WP_PER_AXIS(__wp_group_id, 0, __WP_GROUP)
__WP_PER_AXIS(__wp_id_in_grid, 0, __WP_IN_GRID)
__WP_PER_AXIS(__wp_global_offset, 0, __WP_OFFSET)
__WP_PER_AXIS(__wp_local_size, 1, __WP_SIZE)
__WP_PER_AXIS(__wp_enqueued_local_size, 1, __WP_FULL_SIZE)
__WP_PER_AXIS(__wp_global_size, 1, __WP_GRID_SIZE)
__WP_PER_AXIS(__wp_num_groups, 1, __WP_GROUPS)

#define __WP_LINEAR(id, size) id(0) + size(0) * (id(1) + size(1) * id(2))

__WP size_t __wp_global_id(uint axis) { return __wp_global_offset(axis) + __wp_id_in_grid(axis); }
__WP size_t __wp_global_linear_id(void) { return __WP_LINEAR(__wp_id_in_grid, __wp_global_size); }
__WP size_t __wp_local_linear_id(void) { return __WP_LINEAR(__wp_local_id, __wp_local_size); }
__WP uint __wp_work_dim(void) { return __WP_AXES; }

__WP void __wp_mem_fence(cl_mem_fence_flags spaces) { __WP_FENCE(__ATOMIC_ACQ_REL); }
__WP void __wp_barrier(cl_mem_fence_flags spaces) { __WP_BARRIER("workgroup"); }
#if __OPENCL_C_VERSION__ >= 200
__WP void __wp_barrier(cl_mem_fence_flags spaces, memory_scope scope) { __WP_BARRIER(""); }
#define work_group_barrier __wp_barrier
#define get_enqueued_local_size __wp_enqueued_local_size
#define get_global_linear_id __wp_global_linear_id
#define get_local_linear_id __wp_local_linear_id
#endif

// libclc 22 gives events another type than OpenCL C 1.2 has, so its copies cannot be called.
// Here each work-item copies its share at once, and waiting is a barrier.
__WP size_t __wp_step(const local void *side, size_t stride) { return 1; }
__WP size_t __wp_step(const global void *side, size_t stride) { return stride; }
__WP event_t __wp_event(event_t event) { return event; }
#define async_work_group_strided_copy(target, source, count, stride, event) ({                   \
  __typeof__(&*(target)) __to = (target);                                                        \
  __typeof__(&*(source)) __from = (source);                                                      \
  size_t __count = (count), __stride = (stride);                                                 \
  size_t __items = __wp_local_size(0) * __wp_local_size(1) * __wp_local_size(2);                 \
  for (size_t __at = __wp_local_linear_id(); __at < __count; __at += __items)                    \
    __to[__at * __wp_step(__to, __stride)] = __from[__at * __wp_step(__from, __stride)];         \
  __wp_event(event);                                                                             \
})
#define async_work_group_copy(target, source, count, event) \
  async_work_group_strided_copy(target, source, count, 1, event)
#define wait_group_events(count, events) ((void)(count), (void)(events), __wp_barrier(0))

#define get_local_id __wp_local_id
#define get_group_id __wp_group_id
#define get_global_id __wp_global_id
#define get_global_offset __wp_global_offset
#define get_local_size __wp_local_size
#define get_global_size __wp_global_size
#define get_num_groups __wp_num_groups
#define get_work_dim __wp_work_dim
#define barrier(spaces) __wp_barrier(spaces)
#define mem_fence __wp_mem_fence
#define read_mem_fence __wp_mem_fence
#define write_mem_fence __wp_mem_fence
