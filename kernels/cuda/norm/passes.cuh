// The second, elementwise pass of a norm, forward and backward. The norms differ only in where each
// plane's coefficients come from, which they pass in as a function of the channel. These kernels
// support PDL: that function calls pdl_wait, as late as it can.
#pragma once

#include "common/activation.cuh"
#include "common/hopper.cuh"
#include "norm/affine.cuh"
#include "norm/thread_map.cuh"

// The number of steps that a thread loads before it uses the first. Four 16-byte loads from each of
// 1024 resident threads, or eight from each of 512, hide the latency of HBM.
constexpr int kInFlight = 4;

// dx = z.scale · g + slope · (x − z.mean) + offset, where g is the gradient with respect to the
// activation's input z(x).
template <typename R>
struct GradCoefficients {
  Affine<R> z;
  R slope, offset;
};

template <typename T, int V>
struct VectorPair {
  Vector<T, V> x, other;
};

// Writes y = activation(affine_of(channel)(x)).
template <typename Activation, typename T, int V, bool kChannelsLast, typename AffineOf>
__device__ void write_output(const ThreadMap<V, kChannelsLast>& threads, const T* __restrict__ x,
                             T* __restrict__ y, Activation activation, AffineOf affine_of) {
  const auto fetch = [&](int step) { return load<V>(x + threads.offset(step)); };
  const auto first = threads.template fetch_steps<kInFlight>(0, fetch);
  pdl_launch_dependents();
  const auto affine = threads.per_channel(affine_of);
  threads.for_each_forward(first, fetch, [&](int step, Vector<T, V> values) {
    store<V>(y + threads.offset(step),
             [&](int i) { return activation.forward(affine[threads.channel_of(i)](values[i])); });
  });
}

// Writes dx, with the GradCoefficients that coefficients_of(channel) returns.
template <typename Activation, typename T, int V, bool kChannelsLast, typename CoefficientsOf>
__device__ void write_input_gradient(const ThreadMap<V, kChannelsLast>& threads,
                                     const T* __restrict__ x, const T* __restrict__ dy,
                                     T* __restrict__ dx, Activation activation,
                                     CoefficientsOf coefficients_of) {
  const auto fetch = [&](int step) {
    return VectorPair<T, V>{load<V>(x + threads.offset(step)), load<V>(dy + threads.offset(step))};
  };
  const auto first = threads.template fetch_steps<kInFlight>(0, fetch);
  const auto coefficients = threads.per_channel(coefficients_of);
  threads.for_each_forward(first, fetch, [&](int step, VectorPair<T, V> pair) {
    store<V>(dx + threads.offset(step), [&](int i) {
      const auto [z, slope, offset] = coefficients[threads.channel_of(i)];
      const auto g = activation.backward(z(pair.x[i]), pair.other[i]);
      return z.scale * g + (slope * (pair.x[i] - z.mean) + offset);
    });
  });
}
