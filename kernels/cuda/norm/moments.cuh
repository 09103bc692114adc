// The running mean and centred sum of squares of V channels, in fp32.
//
// Raw sums of x and x² would cancel when the mean dwarfs the spread. Welford's update and Chan's
// merge only ever square differences.
#pragma once

#include "common/vector.cuh"

template <int V>
struct Moments {
  float count;
  float mean[V];
  float squares[V];

  template <typename T>
  __device__ void add(Vector<T, V> values) {
    count += 1.f;
    const float share = __fdividef(1.f, count);
#pragma unroll
    for (int i = 0; i < V; ++i) {
      const float value = float(values.at[i]);
      const float delta = value - mean[i];
      mean[i] += delta * share;
      squares[i] += delta * (value - mean[i]);
    }
  }

  __device__ void merge(const Moments& other) {
    const float share = other.count / fmaxf(count + other.count, 1.f);  // both may be empty
    const float cross = count * share;
#pragma unroll
    for (int i = 0; i < V; ++i) {
      const float delta = other.mean[i] - mean[i];
      mean[i] += delta * share;
      squares[i] += other.squares[i] + cross * delta * delta;
    }
    count += other.count;
  }
};
