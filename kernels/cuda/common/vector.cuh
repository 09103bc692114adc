// N neighbouring elements that move in one load or store.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T, int N>
struct alignas(sizeof(T) * N) Vector {
  T at[N];
};

template <int N, typename T>
__device__ Vector<T, N> load(const T* address) {
  return *reinterpret_cast<const Vector<T, N>*>(address);
}

template <typename T, int N>
__device__ void store(T* address, Vector<T, N> value) {
  *reinterpret_cast<Vector<T, N>*>(address) = value;
}
