// Storage types, compute types, and vectorised loads and stores.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int kWarpSize = 32;

template <typename T> struct ComputeType { using Type = float; };
template <> struct ComputeType<double> { using Type = double; };
template <> struct ComputeType<__half2> { using Type = __half2; };

// The type in which values stored as T are computed, like PyTorch's opmath_type.
template <typename T>
using Real = typename ComputeType<T>::Type;

// Returns a scalar as R, in both halves if R is a pair.
template <typename R, typename S>
__device__ R splat(S value) { return value; }
template <>
__device__ inline __half2 splat(float value) { return __float2half2_rn(value); }

// An array that can be returned by value. It stays in registers while every index is a constant.
template <typename T, int N>
struct Array {
  T at[N];

  __device__ T& operator[](int i) { return at[i]; }
  __device__ const T& operator[](int i) const { return at[i]; }
};

template <int kBytes> struct RawBits;
template <> struct RawBits<2> { using Type = unsigned short; };
template <> struct RawBits<4> { using Type = unsigned; };
template <> struct RawBits<8> { using Type = uint2; };
template <> struct RawBits<16> { using Type = uint4; };

// N adjacent elements that move in one load or store. They are kept as raw words, because the
// compiler unpacks and repacks an array of halves at every branch.
template <typename T, int N>
struct Vector {
  using Bits = typename RawBits<sizeof(T) * N>::Type;
  Bits bits;

  __device__ Real<T> operator[](int i) const {
    T elements[N];
    memcpy(elements, &bits, sizeof(Bits));
    return Real<T>(elements[i]);
  }
};

template <int N, typename T>
__device__ Vector<T, N> load(const T* address) {
  return {*reinterpret_cast<const typename Vector<T, N>::Bits*>(address)};
}

// Loads global memory that the kernel does not write. The compiler cannot split this load.
template <int N, typename T>
__device__ Vector<T, N> load_readonly(const T* address) {
  return {__ldg(reinterpret_cast<const typename Vector<T, N>::Bits*>(address))};
}

// Loads global memory that is read only once, without allocating it in L1.
template <int N, typename T>
__device__ Vector<T, N> load_no_allocate(const T* address) {
  uint4 bits;
  asm volatile("ld.global.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w) : "l"(address));
  return {bits};
}

// Returns the address `index` × `bytes` after `base`, in one instruction. The compiler would fold
// the index into the arithmetic that gave `base`, and repeat all of that in 64 bits.
template <typename T>
__device__ T* strided(T* base, unsigned index, unsigned bytes) {
  asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(base) : "r"(index), "r"(bytes));
  __builtin_assume(__isGlobal(base));
  return base;
}

// A predicated load: unless `inside`, it returns zeros and makes no access.
template <int N, typename T>
__device__ Vector<T, N> load_if(bool inside, const T* address) {
  return inside ? load<N>(address) : Vector<T, N>{};
}

// Stores value(0) to value(N − 1), each rounded to T, in global memory.
template <int N, typename T, typename Value>
__device__ void store(T* address, Value value) {
  T elements[N];
#pragma unroll
  for (int i = 0; i < N; ++i) elements[i] = T(value(i));
  typename Vector<T, N>::Bits bits;
  memcpy(&bits, elements, sizeof(bits));
  if constexpr (sizeof(bits) == 16) {
    // In unrolled code the compiler may split an assignment into four, at half the speed.
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(address),
                 "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w));
  } else {
    *reinterpret_cast<decltype(bits)*>(address) = bits;
  }
}

__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
