// The clamped leaky ReLU, and the two sign bits per element that it saves for the backward pass.
#pragma once

#include "common/bounds.cuh"
#include "common/vector.cuh"

// The backward pass is the forward pass with up and down exchanged, and it reads the saved signs.
enum SignMode { kNoSigns, kWriteSigns, kReadSigns };

// An element's sign consists of these two bits, and kClamped takes precedence over kNegative. A
// word holds sixteen signs, lowest bits first.
constexpr unsigned kNegative = 1, kClamped = 2;
constexpr int kSignsPerWord = 16;

template <typename R>
struct ClampedLrelu {
  R gain, slope, clamp;  // The caller multiplies by the gain, wherever that is cheapest.

  // Sign k of `word` is read with kReadSigns, and set with kWriteSigns.
  template <SignMode kMode>
  __device__ R apply(R t, unsigned& word, int k) const {
    if constexpr (kMode == kReadSigns) {
      if (word & kNegative << 2 * k) t *= slope;
      return word & kClamped << 2 * k ? 0 : t;
    }
    const bool negative = !(t > 0);
    if (negative) t *= slope;
    if constexpr (kMode == kWriteSigns) {
      if (negative) word |= kNegative << 2 * k;
      if (fabs(t) > clamp) word |= kClamped << 2 * k;
    }
    return clamp_abs(clamp, t);
  }
};
