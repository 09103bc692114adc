// A norm that the next kernel applies as it loads the map: `DeferredNorm` in
// styleforge/engine/ir/sources.py.
#pragma once

#include "common/activation.cuh"
#include "common/divisor.cuh"
#include "norm/affine.cuh"
#include "norm/totals.cuh"

// Two channels' Affine, in half2, because the threads that load have few instructions to spare.
struct HalfAffine {
  __half2 mean, scale, shift;

  __device__ void set(int which, Affine<__half> channel) {
    (&mean.x)[which] = channel.mean;
    (&scale.x)[which] = channel.scale;
    (&shift.x)[which] = channel.shift;
  }

  __device__ __half2 operator()(Identity, __half2 x) const {
    return __hfma2(x - mean, scale, shift);
  }

#if __CUDA_ARCH__ >= 800
  __device__ __half2 operator()(Relu, __half2 x) const {
    return __hfma2_relu(x - mean, scale, shift);
  }
#endif

  template <typename Activation>
  __device__ __half2 operator()(Activation, __half2 x) const {
    const float2 z = __half22float2((*this)(Identity{}, x));
    return __floats2half2_rn(Activation::forward(z.x), Activation::forward(z.y));
  }
};

struct DeferredNorm {
  const Moments<float>* moments;  // (samples, groups), or else null
  Totals totals;                  // the same, as a convolution left them
  Divisor group_size;
  AffineParams<float, float> params;

  // The parameters are loaded first, so that their latency overlaps that of the moments. The shift
  // makes up for the rounding of the mean.
  __device__ Affine<__half> affine(int sample, int c) const {
    constexpr float kHalfMax = 65504;
    const float weight = params.weight(sample, c), bias = params.bias(sample, c);
    const int group = c / group_size;
    const Moments<float> found =
        moments ? moments[sample * totals.groups + group] : totals.moments(sample, group);
    const Affine<float> exact{found.mean, weight * found.rstd(params.eps), bias};
    const __half mean = exact.mean;
    return {mean, clamp_abs(kHalfMax, exact.scale), exact(mean)};
  }
};
