// The engine's input to tiled filtered_lrelu: a map with a deferred norm, padded by reflection. An
// element is a pair of channels, and the whole filter computes in half2, which halves its
// instructions. Normalised values are far from float16's limits.
#pragma once

#include "common/layout.cuh"
#include "filtered_lrelu/pipeline.cuh"
#include "norm/deferred.cuh"

// The engine's filters have no clamp and save no signs, and their slope is below 1.
template <>
struct ClampedLrelu<__half2> {
  float gain, slope, clamp;

  template <SignMode>
  __device__ __half2 apply(__half2 t, unsigned&, int) const {
    return __hmax2(t, t * splat<__half2>(slope));
  }
};

template <unsigned kBlock>
struct NormalisedInput {
  using Element = __half2;

  const __half2* data;  // (samples, layout.slots, pairs)
  DeferredNorm norm;
  Layout<kBlock> layout;
  int pairs;
  int border;  // the pixels of padding

  struct Plane {
    const NormalisedInput& input;
    SampleView<const __half2> x;
    HalfAffine affine;

    template <int N>
    __device__ Array<__half2, N> load_column(int row, int column) const {
      const Layout<kBlock>& layout = input.layout;
      const int top = row - input.border;
      const int left = border_index(column - input.border, layout.width, true);
      Array<__half2, N> values;
      if (kBlock == 1 && top >= 0 && top + N <= layout.height) {  // The rows are evenly spaced.
        const __half2* first = x[layout.slot({top, left})];
#pragma unroll
        for (int i = 0; i < N; ++i) values[i] = first[size_t(i) * (x.channels * layout.columns)];
      } else {
#pragma unroll
        for (int i = 0; i < N; ++i)
          values[i] = *x[layout.slot({border_index(top + i, layout.height, true), left})];
      }
#pragma unroll
      for (int i = 0; i < N; ++i) values[i] = affine(Identity{}, values[i]);
      return values;
    }
  };

  __device__ Plane plane(int n, int pair) const {
    HalfAffine affine;
#pragma unroll
    for (int i = 0; i < 2; ++i) affine.set(i, norm.affine(n, 2 * pair + i));
    return {*this, layout.sample(data, n, pairs, pair), affine};
  }
};
