// The types that kernels store in, compute in and move their data in.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int kWarp = 32;

template <typename T> struct Arithmetic { using Type = float; };
template <> struct Arithmetic<double> { using Type = double; };

// What values stored as T are computed in.
template <typename T>
using Real = typename Arithmetic<T>::Type;

// An array that can be returned. It stays in registers while every index is a constant.
template <typename T, int N>
struct Array {
  T at[N];

  __device__ T& operator[](int i) { return at[i]; }
  __device__ const T& operator[](int i) const { return at[i]; }
};

template <int kBytes> struct Raw;
template <> struct Raw<2> { using Type = unsigned short; };
template <> struct Raw<4> { using Type = unsigned; };
template <> struct Raw<8> { using Type = uint2; };
template <> struct Raw<16> { using Type = uint4; };

// N neighbouring elements that move in one load or store. They are kept as raw words: given an
// array of halves, the compiler takes it apart and repacks it at every branch.
template <typename T, int N>
struct Vector {
  using Bits = typename Raw<sizeof(T) * N>::Type;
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

// For global memory that the kernel does not write. The compiler cannot split this load.
template <int N, typename T>
__device__ Vector<T, N> load_whole(const T* address) {
  return {__ldg(reinterpret_cast<const typename Vector<T, N>::Bits*>(address))};
}

// For global memory that is read once, and would only crowd L1.
template <int N, typename T>
__device__ Vector<T, N> load_once(const T* address) {
  uint4 bits;
  asm volatile("ld.global.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w) : "l"(address));
  return {bits};
}

// Zeros, and no access, unless `inside`.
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
