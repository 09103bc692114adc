// What the norms add up. A state starts as all zeros, and `merge` takes in another.
#pragma once

#include "common/quick.cuh"
#include "common/vector.cuh"

// A count, a mean and a centred sum of squares. Raw sums of x and x² would cancel when the mean
// dwarfs the spread; Chan's merge and Welford's update only ever square differences.
template <typename R>
struct Moments {
  R count, mean, squares;

  __device__ void merge(Moments other) {
    // A first share of exactly 1 makes the mean of a flat plane exactly its value.
    const R share = count == 0 ? 1 : quick_ratio(other.count, count + other.count);
    const R delta = other.mean - mean;
    mean += delta * share;
    squares += other.squares + count * share * delta * delta;
    count += other.count;
  }

  __device__ R inverse_deviation(R eps) const { return rsqrt(quick_ratio(squares, count) + eps); }
};

// The moments of a stream of vectors, whose elements are of N channels: one each, or all of one.
template <typename R, int N>
struct LaneMoments {
  R count, mean[N], squares[N];

  template <typename T, int V>
  __device__ void add(Vector<T, V> values) {
    if constexpr (N == V) {
      const R share = quick_ratio(R(1), count += 1);
#pragma unroll
      for (int i = 0; i < V; ++i) {
        const R delta = values[i] - mean[i];
        mean[i] += delta * share;
        squares[i] += delta * (values[i] - mean[i]);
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
      const R step = quick_ratio(sum, count += V);
      mean[0] += step;
      squares[0] += sum_of_squares - step * sum;
    }
  }

  __device__ Moments<R> operator[](int i) const { return {count, mean[i], squares[i]}; }
};

// All that a backward pass needs to know of a plane: Σg and Σg·(x − mean), where g is the gradient
// before the activation.
template <typename R>
struct Sums {
  R plain, centred;

  __device__ void merge(Sums other) {
    plain += other.plain;
    centred += other.centred;
  }
};
