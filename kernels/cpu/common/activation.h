// The activations, on a vector or a number.
#pragma once

#include <cmath>
#include <initializer_list>
#include <type_traits>

#include "common/vector.h"

// Only vectors of floats have approximations of their own. The rest is left to the C library.
template <typename V, typename Function>
INLINE V each_lane(V x, Function function) {
  if constexpr (std::is_floating_point_v<V>) {
    return function(x);
  } else {
    for (unsigned i = 0; i < sizeof(x) / sizeof(x[0]); ++i) x[i] = function(x[i]);
    return x;
  }
}

template <typename V>
INLINE V exponential(V x) {
  return each_lane(x, [](auto each) { return std::exp(each); });
}

// 2ⁿ times the series of what is left. Adding 1.5 × 2²³ leaves the rounded n in the lowest bits.
INLINE Floats exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23f + 127, kLog2 = 0.69314718056f;
  x = at_most(88.f, at_least(-87.f, x));
  const Floats biased = x * (1 / kLog2) + kRounder, rest = x - (biased - kRounder) * kLog2;
  Floats series = 1.f / 720 - Floats{};
  for (float term : {1.f / 120, 1.f / 24, 1.f / 6, .5f, 1.f, 1.f}) series = series * rest + term;
  return series * Floats(Vector<unsigned>(biased) << 23);
}

// The normal distribution's share below z.
template <typename V>
INLINE V normal_share(V z) {
  return each_lane(z, [](auto each) { return std::erfc(each * -M_SQRT1_2) / 2; });
}

// Abramowitz and Stegun's 26.2.17, which is within 7.5e-8.
INLINE Floats normal_share(Floats z) {
  const Floats t = 1.f / (1.f + 0.2316419f * (z < 0.f ? -z : z));
  Floats series{};
  for (float term : {1.330274429f, -1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f})
    series = (series + term) * t;
  const Floats tail = series * 0.3989422804f * exponential(-0.5f * z * z);
  return z < 0.f ? tail : 1.f - tail;
}

template <typename R>
struct Activation {
  // In the order of styleforge/ops/cpu/arguments.py.
  enum Kind : int { kIdentity, kRelu, kSilu, kGelu, kGeluTanh, kLeaky } kind;
  R gain, slope, clamp;  // of kLeaky

  // Calls `use` with the function, so that the choice is made outside its loops.
  template <typename Use>
  INLINE void choose(Use use) const {
    switch (kind) {
      case kIdentity: return use([](auto z) { return z; });
      case kRelu: return use([](auto z) { return at_least(R(0), z); });
      case kSilu: return use([](auto z) { return silu(z); });
      case kGelu: return use([](auto z) { return z * normal_share(z); });
      case kGeluTanh: return use([](auto z) { return gelu_tanh(z); });
      case kLeaky: return use([own = *this](auto z) { return own.leaky(z); });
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
  INLINE V leaky(V z) const {
    return at_most(clamp, at_least(-clamp, gain * (z < R(0) ? slope * z : z)));
  }
};
