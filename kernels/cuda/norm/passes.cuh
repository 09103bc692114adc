// The second pass over a tensor, forward and backward. The norms differ only in where each plane's
// coefficients come from, which they pass in as a function of the channel. These kernels may be
// launched early: that function waits for the last kernel, as late as it can.
#pragma once

#include "common/activation.cuh"
#include "common/hopper.cuh"
#include "norm/style.cuh"
#include "norm/sweep.cuh"

// Steps that a thread fetches before it uses the first. Four 16-byte loads from each of 1024
// resident threads, or eight from each of 512, cover the latency of HBM.
constexpr int kInFlight = 4;

// dx = z.scale · g + slope · (x − z.mean) + offset, where g is dy taken back through activation(z).
template <typename R>
struct Slopes {
  Affine<R> z;
  R slope, offset;
};

template <typename T, int V>
struct Pair {
  Vector<T, V> x, other;
};

// y = activation(affine_of(channel)(x))
template <typename Activation, typename T, int V, bool kChannelsLast, typename AffineOf>
__device__ void write_output(const Sweep<V, kChannelsLast>& sweep, const T* __restrict__ x,
                             T* __restrict__ y, AffineOf affine_of) {
  const auto fetch = [&](int step) { return load<V>(x + sweep.offset(step)); };
  const auto first = sweep.template fetch_from<kInFlight>(0, fetch);
  let_next_kernel_start();
  const auto affine = sweep.for_own_channels(affine_of);
  sweep.forwards(first, fetch, [&](int step, Vector<T, V> values) {
    store<V>(y + sweep.offset(step),
             [&](int i) { return Activation::of(affine[sweep.own(i)](values[i])); });
  });
}

// dx by slopes_of(channel)
template <typename Activation, typename T, int V, bool kChannelsLast, typename SlopesOf>
__device__ void write_gradient(const Sweep<V, kChannelsLast>& sweep, const T* __restrict__ x,
                               const T* __restrict__ dy, T* __restrict__ dx, SlopesOf slopes_of) {
  const auto fetch = [&](int step) {
    return Pair<T, V>{load<V>(x + sweep.offset(step)), load<V>(dy + sweep.offset(step))};
  };
  const auto first = sweep.template fetch_from<kInFlight>(0, fetch);
  const auto slopes = sweep.for_own_channels(slopes_of);
  sweep.forwards(first, fetch, [&](int step, Pair<T, V> pair) {
    store<V>(dx + sweep.offset(step), [&](int i) {
      const auto [z, slope, offset] = slopes[sweep.own(i)];
      const auto g = Activation::back(z(pair.x[i]), pair.other[i]);
      return z.scale * g + (slope * (pair.x[i] - z.mean) + offset);
    });
  });
}
