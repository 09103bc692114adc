// From a plane's statistics and parameters to what a norm does to it.
#pragma once

#include "norm/states.cuh"

// A weight, a bias or a gradient of one: (channels), or (samples, channels). May be null.
template <typename P>
struct Parameter {
  P* data;
  int sample_stride, channel_stride;

  __device__ P& operator()(int n, int c) const {
    return data[(long long)n * sample_stride + (long long)c * channel_stride];
  }

  template <typename R>
  __device__ R get(int n, int c, R otherwise) const { return data ? R((*this)(n, c)) : otherwise; }

  template <typename R>
  __device__ void set(int n, int c, R value) const { if (data) (*this)(n, c) = P(value); }
};

template <typename R>
struct Affine {
  R mean, scale, shift;

  // The mean is not folded into the shift: that would cancel when it dwarfs the spread.
  __device__ R operator()(R x) const { return (x - mean) * scale + shift; }
};

// What a norm does to a plane once it has statistics for it.
template <typename R, typename P>
struct Style {
  Parameter<P> weight, bias;
  R eps;

  __device__ R gain(int n, int c) const { return weight.get(n, c, R(1)); }

  __device__ Affine<R> affine(int n, int c, Moments<R> moments) const {
    return {moments.mean, gain(n, c) * moments.inverse_deviation(eps), bias.get(n, c, R(0))};
  }
};
