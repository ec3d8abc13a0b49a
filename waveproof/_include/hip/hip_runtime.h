// What device code most often takes from HIP's own header, in terms of clang's built-in functions.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(most, ...) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define WAVEPROOF_INLINE __device__ __forceinline__

#include <stddef.h>
#include <stdint.h>

struct dim3 {
    unsigned x, y, z;
    __host__ __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
        : x(x), y(y), z(z) {}
};

// clang wants this declared before it parses a launch with <<< >>>, though it compiles none here.
typedef struct ihipStream_t *hipStream_t;
extern "C" int __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);

#define WAVEPROOF_BY_AXIS(name) dim3(name##_x(), name##_y(), name##_z())
#define threadIdx WAVEPROOF_BY_AXIS(__builtin_amdgcn_workitem_id)
#define blockIdx WAVEPROOF_BY_AXIS(__builtin_amdgcn_workgroup_id)
#define blockDim WAVEPROOF_BY_AXIS(__builtin_amdgcn_workgroup_size)
#define gridDim waveproof_group_counts()
#define warpSize ((int)__builtin_amdgcn_wavefrontsize())

WAVEPROOF_INLINE dim3 waveproof_group_counts() {
    auto hidden = (const __attribute__((address_space(4))) unsigned *)__builtin_amdgcn_implicitarg_ptr();
    return dim3(hidden[0], hidden[1], hidden[2]);
}

WAVEPROOF_INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
WAVEPROOF_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
WAVEPROOF_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

// The pointer alone decides the type, so that atomicAdd(&count, 1) works on an unsigned count.
template <class T> struct waveproof_same { typedef T type; };
#define WAVEPROOF_ATOMIC(name, builtin)                                            \
    template <class T>                                                             \
    WAVEPROOF_INLINE T name(T *place, typename waveproof_same<T>::type value) {    \
        return builtin(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);  \
    }
WAVEPROOF_ATOMIC(atomicAdd, __hip_atomic_fetch_add)
WAVEPROOF_ATOMIC(atomicSub, __hip_atomic_fetch_sub)
WAVEPROOF_ATOMIC(atomicMin, __hip_atomic_fetch_min)
WAVEPROOF_ATOMIC(atomicMax, __hip_atomic_fetch_max)
WAVEPROOF_ATOMIC(atomicAnd, __hip_atomic_fetch_and)
WAVEPROOF_ATOMIC(atomicOr, __hip_atomic_fetch_or)
WAVEPROOF_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
WAVEPROOF_ATOMIC(atomicExch, __hip_atomic_exchange)

template <class T>
WAVEPROOF_INLINE T atomicCAS(T *place, typename waveproof_same<T>::type expected,
                             typename waveproof_same<T>::type value) {
    __hip_atomic_compare_exchange_strong(place, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

template <class T> WAVEPROOF_INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> WAVEPROOF_INLINE T max(T a, T b) { return a < b ? b : a; }

#define WAVEPROOF_UNARY(name) WAVEPROOF_INLINE float name(float x) { return __builtin_##name(x); }
WAVEPROOF_UNARY(sqrtf)
WAVEPROOF_UNARY(fabsf)
WAVEPROOF_UNARY(floorf)
WAVEPROOF_UNARY(ceilf)
WAVEPROOF_UNARY(truncf)
WAVEPROOF_UNARY(rintf)
WAVEPROOF_UNARY(expf)
WAVEPROOF_UNARY(exp2f)
WAVEPROOF_UNARY(logf)
WAVEPROOF_UNARY(log2f)
WAVEPROOF_INLINE float rsqrtf(float x) { return 1.0f / __builtin_sqrtf(x); }
WAVEPROOF_INLINE float fminf(float a, float b) { return __builtin_fminf(a, b); }
WAVEPROOF_INLINE float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
WAVEPROOF_INLINE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
WAVEPROOF_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
