// The states that the norms reduce. A state starts as all zeros, and `merge` adds another to it.
#pragma once

#include "common/fast_math.cuh"
#include "common/vector.cuh"

// Welford's state: a count, a mean and a centred sum of squares (M2). Raw sums of x and x² would
// cancel when the mean is much larger than the standard deviation; Chan's merge and Welford's
// update square only differences.
template <typename R>
struct Moments {
  R count, mean, m2;

  __device__ void merge(Moments other) {
    // The first weight is exactly 1, so that the mean of a constant plane is exactly its value.
    const R weight = count == 0 ? 1 : fast_div(other.count, count + other.count);
    const R delta = other.mean - mean;
    mean += delta * weight;
    m2 += other.m2 + count * weight * delta * delta;
    count += other.count;
  }

  __device__ R rstd(R eps) const { return rsqrt(fast_div(m2, count) + eps); }
};

// One thread's running moments of N channels. Either each element of a vector has its own channel
// (N = V), or all belong to one (N = 1).
template <typename R, int N>
struct ThreadMoments {
  R count, mean[N], m2[N];

  template <typename T, int V>
  __device__ void add(Vector<T, V> values) {
    if constexpr (N == V) {
      const R weight = fast_div(R(1), count += 1);
#pragma unroll
      for (int i = 0; i < V; ++i) {
        const R delta = values[i] - mean[i];
        mean[i] += delta * weight;
        m2[i] += delta * (values[i] - mean[i]);
      }
    } else {
      if (count == 0) mean[0] = values[0];
      R sum = 0, sum_of_squares = 0;
#pragma unroll
      for (int i = 0; i < V; ++i) {
        const R delta = values[i] - mean[0];
        sum += delta;
        sum_of_squares += delta * delta;
      }
      const R mean_delta = fast_div(sum, count += V);
      mean[0] += mean_delta;
      m2[0] += sum_of_squares - mean_delta * sum;
    }
  }

  __device__ Moments<R> operator[](int i) const { return {count, mean[i], m2[i]}; }
};

// The per-plane sums of the backward pass: Σg and Σg·(x − mean), where g is the gradient with
// respect to the activation's input.
template <typename R>
struct Sums {
  R sum_g, sum_g_xmu;

  __device__ void merge(Sums other) {
    sum_g += other.sum_g;
    sum_g_xmu += other.sum_g_xmu;
  }
};
