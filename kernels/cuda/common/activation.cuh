// The activations that a norm can fuse, as template arguments. `of` is the function, and `back`
// takes the gradient of its result to the gradient of z.
#pragma once

#include "common/bounds.cuh"
#include "common/quick.cuh"

// With expf and a true division, SiLU would take longer than its trip to memory.
template <typename R>
__device__ R sigmoid(R z) { return quick_ratio(R(1), 1 + quick_exp(-z)); }

struct Identity {
  template <typename R> __device__ static R of(R z) { return z; }
  template <typename R> __device__ static R back(R, R dy) { return dy; }
};

struct Relu {
  template <typename R> __device__ static R of(R z) { return at_least_zero(z); }
  template <typename R> __device__ static R back(R z, R dy) { return z <= 0 ? 0 : dy; }
};

struct Silu {
  template <typename R> __device__ static R of(R z) { return z * sigmoid(z); }

  template <typename R> __device__ static R back(R z, R dy) {
    const R s = sigmoid(z);
    return dy * s * (1 + z * (1 - s));
  }
};

struct Gelu {
  static constexpr double kSqrtHalf = 0.7071067811865476, kPeak = 0.3989422804014327;  // 1/√(2π)

  template <typename R> __device__ static R cdf(R z) { return (1 + erf(R(kSqrtHalf) * z)) / 2; }
  template <typename R> __device__ static R of(R z) { return z * cdf(z); }

  template <typename R> __device__ static R back(R z, R dy) {
    return dy * (cdf(z) + z * R(kPeak) * exp(-z * z / 2));
  }
};

// Through (1 + tanh u) / 2 = sigmoid(2u).
struct GeluTanh {
  static constexpr double kLinear = 2 * 0.7978845608028654, kCubic = 0.044715 * kLinear;

  template <typename R> __device__ static R gate(R z) {
    return sigmoid(z * (R(kLinear) + R(kCubic) * z * z));
  }
  template <typename R> __device__ static R of(R z) { return z * gate(z); }

  template <typename R> __device__ static R back(R z, R dy) {
    const R s = gate(z);
    return dy * (s + s * (1 - s) * z * (R(kLinear) + R(3 * kCubic) * z * z));
  }
};
