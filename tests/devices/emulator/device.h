// What CUDA C has built in, for kernels that a C++ compiler builds for the CPU. It includes no library
// header, which keeps each compilation short.
#pragma once

struct Dim3 { unsigned x, y, z; };

extern "C" {
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance);
}

#ifdef KERNEL_NAME

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Blocks run one at a time.
#define __shared__ static
#define memcpy __builtin_memcpy

#define MATHS(name, ...) \
    extern "C" double name(double __VA_OPT__(, double)); \
    extern "C" float name##f(float __VA_OPT__(, float));
MATHS(fabs) MATHS(floor) MATHS(ceil) MATHS(rint) MATHS(trunc) MATHS(sqrt) MATHS(exp) MATHS(expm1) MATHS(tanh)
MATHS(erf) MATHS(log) MATHS(log2) MATHS(log10) MATHS(log1p) MATHS(sin) MATHS(cos) MATHS(tan)
MATHS(fmod, 2) MATHS(pow, 2) MATHS(atan2, 2) MATHS(copysign, 2)

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }
inline void __threadfence_system() {}
template <class T> void atomicAdd(T* target, T value) { *target += value; }
template <class T> T atomicCAS(T* target, T expected, T value) {
    T old = *target;
    if (old == expected) *target = value;
    return old;
}
template <class T> void atomicMax(T* target, T value) { *target = *target < value ? value : *target; }

// In place of the two PTX instructions in numbers.cuh.
inline float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short float_to_half(float value) { return __builtin_bit_cast(unsigned short, _Float16(value)); }

// Calls a kernel with the array of pointers that cuLaunchKernel takes.
template <class Kernel> struct Signature;
template <class... Parameters> struct Signature<void(Parameters...)> {
    static constexpr unsigned long sizes[] = {sizeof(Parameters)..., 0};
    template <int... At> static void call(void (*kernel)(Parameters...), void** values) {
        if constexpr (sizeof...(At) < sizeof...(Parameters)) call<At..., sizeof...(At)>(kernel, values);
        else kernel(*(Parameters*)values[At]...);
    }
};

#define EXPORT_KERNEL \
    extern "C" const unsigned long* parameter_sizes() { return Signature<decltype(KERNEL_NAME)>::sizes; } \
    extern "C" void run_thread(void** values) { Signature<decltype(KERNEL_NAME)>::call(KERNEL_NAME, values); }

#endif
