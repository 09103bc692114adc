// The leaky ReLU and its clamp, and the two bits by which backward remembers what they did.
#pragma once

#include "common/bounds.cuh"
#include "common/vector.cuh"

// Backward is the forward pipeline with its parts exchanged, and replays the recorded signs.
enum Mode { kForget, kRecord, kReplay };

// An element's sign is these two bits, and clamped outranks sloped.
// A word holds sixteen, lowest bits first.
constexpr unsigned kSloped = 1, kClamped = 2;
constexpr int kPerWord = 16;

template <typename R>
struct Rectifier {
  R gain, slope, clamp;  // the caller multiplies by the gain, wherever that is cheapest

  // Element k of `word` is read when replaying, and set when recording.
  template <Mode kMode>
  __device__ R apply(R t, unsigned& word, int k) const {
    if constexpr (kMode == kReplay) {
      if (word & kSloped << 2 * k) t *= slope;
      return word & kClamped << 2 * k ? 0 : t;
    }
    const bool sloped = !(t > 0);
    if (sloped) t *= slope;
    if constexpr (kMode == kRecord) {
      if (sloped) word |= kSloped << 2 * k;
      if (fabs(t) > clamp) word |= kClamped << 2 * k;
    }
    return within(clamp, t);
  }
};
