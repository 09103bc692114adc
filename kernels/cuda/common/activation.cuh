// The activations that a norm can fuse, as function objects. `forward` is the function, and
// `backward` maps the gradient of its output to the gradient of its input z.
#pragma once

#include "common/bounds.cuh"
#include "common/fast_math.cuh"

// This uses fast math, because expf and a true division would make SiLU compute-bound.
template <typename R>
__device__ R sigmoid(R z) { return fast_div(R(1), 1 + fast_exp(-z)); }

struct Identity {
  template <typename R> __device__ static R forward(R z) { return z; }
  template <typename R> __device__ static R backward(R, R dy) { return dy; }
};

struct Relu {
  template <typename R> __device__ static R forward(R z) { return clamp_min_zero(z); }
  template <typename R> __device__ static R backward(R z, R dy) { return z <= 0 ? 0 : dy; }
};

template <typename R>
struct LeakyRelu {
  R negative_slope;

  __device__ R forward(R z) const { return z > 0 ? z : z * negative_slope; }
  __device__ R backward(R z, R dy) const { return z > 0 ? dy : dy * negative_slope; }
};

struct Silu {
  template <typename R> __device__ static R forward(R z) { return z * sigmoid(z); }

  template <typename R> __device__ static R backward(R z, R dy) {
    const R s = sigmoid(z);
    return dy * s * (1 + z * (1 - s));
  }
};

struct Gelu {
  static constexpr double kSqrtHalf = 0.7071067811865476, kInvSqrt2Pi = 0.3989422804014327;

  template <typename R> __device__ static R cdf(R z) { return (1 + erf(R(kSqrtHalf) * z)) / 2; }
  template <typename R> __device__ static R forward(R z) { return z * cdf(z); }

  template <typename R> __device__ static R backward(R z, R dy) {
    return dy * (cdf(z) + z * R(kInvSqrt2Pi) * exp(-z * z / 2));
  }
};

// This uses the identity (1 + tanh u) / 2 = sigmoid(2u).
struct GeluTanh {
  static constexpr double kLinear = 2 * 0.7978845608028654, kCubic = 0.044715 * kLinear;

  template <typename R> __device__ static R gate(R z) {
    return sigmoid(z * (R(kLinear) + R(kCubic) * z * z));
  }
  template <typename R> __device__ static R forward(R z) { return z * gate(z); }

  template <typename R> __device__ static R backward(R z, R dy) {
    const R s = gate(z);
    return dy * (s + s * (1 - s) * z * (R(kLinear) + R(3 * kCubic) * z * z));
  }
};
