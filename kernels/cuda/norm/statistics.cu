// The first step of a norm: the mean and variance of every plane.

#include "common/layout.cuh"
#include "norm/moments.cuh"
#include "norm/sweep.cuh"

// Reads   x         (samples, slots, channels), skipping slots that are outside the map
// Writes  partials  (samples, parts, channels)
// Threads as in sweep.cuh, from the last slot to the first: x's producer wrote the end last, and
// `normalise` will read the start first.
template <typename T, int V, int kBlock>
__global__ void __launch_bounds__(THREADS, 2)
    gather_moments(const T* __restrict__ x, Layout<kBlock> layout, int channels, int parts,
                   Moments<1>* __restrict__ partials) {
  const Sweep<V> sweep(parts);
  const bool active = sweep.channel < channels;
  const auto in = layout.sample(x, sweep.sample, channels, sweep.channel);

  Moments<V> moments{};
  for (int top = layout.slots - 1 - sweep.first; active && top >= 0;
       top -= kInFlight * sweep.stride) {
    Vector<T, V> values[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) values[k] = load<V>(in[max(top - k * sweep.stride, 0)]);
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const int slot = top - k * sweep.stride;
      if (slot >= 0 && layout.contains(layout.pixel(slot))) moments.add(values[k]);
    }
  }

  merge_rows(moments);
  if (!active || threadIdx.y != 0) return;
  partials += size_t(blockIdx.x) * channels + sweep.channel;
#pragma unroll
  for (int i = 0; i < V; ++i) partials[i] = {moments.count, {moments.mean[i]}, {moments.squares[i]}};
}

// Reads   partials    (samples, parts, channels)
// Writes  statistics  (samples, channels), each a mean and a biased variance
// Threads as in sweep.cuh, with one block to a sample and partials in place of slots.
__global__ void __launch_bounds__(THREADS)
    merge_moments(const Moments<1>* __restrict__ partials, int channels, int parts,
                  float2* __restrict__ statistics) {
  const Sweep<1> sweep(1);
  const bool active = sweep.channel < channels;
  partials += size_t(sweep.sample) * parts * channels + sweep.channel;

  Moments<1> moments{};
  for (int part = sweep.first; active && part < parts; part += sweep.stride) {
    moments.merge(partials[size_t(part) * channels]);
  }

  merge_rows(moments);
  if (!active || threadIdx.y != 0) return;
  statistics[size_t(sweep.sample) * channels + sweep.channel] = {
      moments.mean[0], moments.squares[0] / moments.count};
}
