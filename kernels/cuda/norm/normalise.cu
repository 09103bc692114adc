// The second step of a norm: y = activation((x − mean) · weight / √(variance + eps) + bias) + skip.
//
// Reads   x           (samples, from.slots, channels)
//         statistics  (samples, channels), each a mean and a variance, wherever they came from
//         weight, bias  (channels) if their stride is 0, else (samples, channels); null is 1 or 0
//         skip        (samples, skip_layout.slots, channels), if kAddsSkip
// Writes  y           (samples, to.slots, channels): every slot, border included
// Threads as in sweep.cuh, over the slots of y. Each fetches the pixel that belongs there, so that
// padding and re-ordering for the next convolution cost no pass of their own.

#include "common/activation.cuh"
#include "common/layout.cuh"
#include "common/vector.cuh"
#include "norm/sweep.cuh"

struct Affine {
  float mean, scale, shift;

  // The mean is not folded into the shift: that would cancel when it dwarfs the spread.
  __device__ float operator()(float value) const { return (value - mean) * scale + shift; }
};

template <typename T, int V, typename Activation, int kFrom, int kTo, bool kAddsSkip>
__global__ void __launch_bounds__(THREADS, 2)
    normalise(const T* __restrict__ x, Layout<kFrom> from, const float2* __restrict__ statistics,
              const float* __restrict__ weight, int weight_stride,
              const float* __restrict__ bias, int bias_stride, float eps,
              const T* __restrict__ skip, Layout<1> skip_layout,
              T* __restrict__ y, Layout<kTo> to, int channels, int parts) {
  const Sweep<V> sweep(parts);
  const bool active = sweep.channel < channels;

  // Every row needs the same V affines: row i works out the i-th, and all pick them up.
  __shared__ Affine shared[THREADS];
  if (active && threadIdx.y < V) {
    const size_t n = sweep.sample, c = sweep.channel + threadIdx.y;
    const float2 plane = statistics[n * channels + c];
    shared[threadIdx.y * blockDim.x + threadIdx.x] = {
        plane.x, (weight ? weight[n * weight_stride + c] : 1.f) * rsqrtf(plane.y + eps),
        bias ? bias[n * bias_stride + c] : 0.f};
  }
  __syncthreads();
  if (!active) return;
  Affine affine[V];
#pragma unroll
  for (int i = 0; i < V; ++i) affine[i] = shared[i * blockDim.x + threadIdx.x];

  const auto in = from.sample(x, sweep.sample, channels, sweep.channel);
  const auto added = skip_layout.sample(skip, sweep.sample, channels, sweep.channel);
  const auto out = to.sample(y, sweep.sample, channels, sweep.channel);

  // With a skip each slot takes two loads, so half as many slots keep the registers the same.
  constexpr int kSlots = kAddsSkip ? kInFlight / 2 : kInFlight;
  for (int base = sweep.first; base < to.slots; base += kSlots * sweep.stride) {
    Vector<T, V> values[kSlots], skips[kSlots];
#pragma unroll
    for (int k = 0; k < kSlots; ++k) {
      // Any slot has a source, also one past the end, so no branch comes between the loads.
      const Pixel pixel = to.source(base + k * sweep.stride);
      values[k] = load<V>(in[from.slot(pixel)]);
      if constexpr (kAddsSkip) skips[k] = load<V>(added[skip_layout.slot(pixel)]);
    }
#pragma unroll
    for (int k = 0; k < kSlots; ++k) {
      Vector<T, V> result;
#pragma unroll
      for (int i = 0; i < V; ++i) {
        float value = Activation::of(affine[i](float(values[k].at[i])));
        if constexpr (kAddsSkip) value += float(skips[k].at[i]);
        result.at[i] = T(value);
      }
      const int slot = base + k * sweep.stride;
      if (slot < to.slots) store(out[slot], result);
    }
  }
}
