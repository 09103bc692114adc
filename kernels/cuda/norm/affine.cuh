// A norm's affine parameters, and the scale and shift that they and the moments give a plane.
#pragma once

#include "norm/states.cuh"

// A weight, a bias or a gradient of one: (channels), or (samples, channels). It may be null.
template <typename P>
struct Parameter {
  P* data;
  int sample_stride, channel_stride;

  __device__ P& operator()(int n, int c) const {
    return data[(long long)n * sample_stride + (long long)c * channel_stride];
  }

  template <typename R>
  __device__ R get(int n, int c, R fallback) const { return data ? R((*this)(n, c)) : fallback; }

  template <typename R>
  __device__ void set(int n, int c, R value) const { if (data) (*this)(n, c) = P(value); }
};

template <typename R>
struct Affine {
  R mean, scale, shift;

  // The mean is not folded into the shift, which would cancel when the mean is much larger than the
  // standard deviation.
  __device__ R operator()(R x) const { return (x - mean) * scale + shift; }
};

// A norm's weight, bias and eps. `affine` combines them with a plane's moments.
template <typename R, typename P>
struct AffineParams {
  Parameter<P> weight, bias;
  R eps;

  __device__ R gamma(int n, int c) const { return weight.get(n, c, R(1)); }

  __device__ Affine<R> affine(int n, int c, Moments<R> moments) const {
    return {moments.mean, gamma(n, c) * moments.rstd(eps), bias.get(n, c, R(0))};
  }
};
