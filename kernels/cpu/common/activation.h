// The activations, on a vector or a scalar.
#pragma once

#include <cmath>
#include <initializer_list>
#include <type_traits>

#include "common/vector.h"

// Only vectors of floats have their own approximations. Other types use the C library.
template <typename V, typename Function>
INLINE V map_lanes(V x, Function function) {
  if constexpr (std::is_floating_point_v<V>) {
    return function(x);
  } else {
    for (unsigned i = 0; i < sizeof(x) / sizeof(x[0]); ++i) x[i] = function(x[i]);
    return x;
  }
}

template <typename V>
INLINE V exponential(V x) {
  return map_lanes(x, [](auto value) { return std::exp(value); });
}

// exp(x) is 2ⁿ times the Taylor series of the remainder x − n·ln 2. Adding 1.5 × 2²³ leaves the
// rounded n in the lowest bits.
INLINE Floats exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23f + 127, kLn2 = 0.69314718056f;
  x = clamp_max(88.f, clamp_min(-87.f, x));
  const Floats biased = x * (1 / kLn2) + kRounder, remainder = x - (biased - kRounder) * kLn2;
  Floats series = 1.f / 720 - Floats{};
  for (float term : {1.f / 120, 1.f / 24, 1.f / 6, .5f, 1.f, 1.f})
    series = series * remainder + term;
  return series * Floats(Vector<unsigned>(biased) << 23);
}

// The standard normal distribution's CDF.
template <typename V>
INLINE V normal_cdf(V z) {
  return map_lanes(z, [](auto value) { return std::erfc(value * -M_SQRT1_2) / 2; });
}

// This is Abramowitz and Stegun's formula 26.2.17, whose error is below 7.5e-8.
INLINE Floats normal_cdf(Floats z) {
  const Floats t = 1.f / (1.f + 0.2316419f * (z < 0.f ? -z : z));
  Floats series{};
  for (float term : {1.330274429f, -1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f})
    series = (series + term) * t;
  const Floats tail = series * 0.3989422804f * exponential(-0.5f * z * z);
  return z < 0.f ? tail : 1.f - tail;
}

template <typename R>
struct Activation {
  // The order must match _KINDS in styleforge/ops/_common/cpu.py.
  enum Kind : int { kIdentity, kRelu, kSilu, kGelu, kGeluTanh, kLeakyRelu } kind;
  R gain, slope, clamp;  // for kLeakyRelu

  // Calls `use` with the activation function, so that the switch stays outside its loops.
  template <typename Use>
  INLINE void dispatch(Use use) const {
    switch (kind) {
      case kIdentity: return use([](auto z) { return z; });
      case kRelu: return use([](auto z) { return clamp_min(R(0), z); });
      case kSilu: return use([](auto z) { return silu(z); });
      case kGelu: return use([](auto z) { return z * normal_cdf(z); });
      case kGeluTanh: return use([](auto z) { return gelu_tanh(z); });
      case kLeakyRelu: return use([self = *this](auto z) { return self.leaky_relu(z); });
    }
  }

  template <typename V>
  static INLINE V silu(V z) {
    return z / (R(1) + exponential(-z));
  }

  template <typename V>
  static INLINE V gelu_tanh(V z) {
    constexpr R kTwiceScale = 2 * M_2_SQRTPI * M_SQRT1_2;
    return z / (R(1) + exponential(-kTwiceScale * z * (R(1) + R(0.044715) * z * z)));
  }

  template <typename V>
  INLINE V leaky_relu(V z) const {
    return clamp_max(clamp, clamp_min(-clamp, gain * (z < R(0) ? slope * z : z)));
  }
};
