// Winograd's way to convolve, along one axis: `spread` kInputs values to kPoints, multiply each by
// a weight, and `collect` kOutputs from the products. ops/cpu/winograd.py has the weights.
//
// A scheme's inputs begin kStep after those of the tile before. Each is written in differences, so
// that a flat map stays exactly flat.
#pragma once

#include "common/vector.h"

// Three taps, at the points 0, ±1, ±2 and ∞: in two axes, 2.25 products a pixel in place of 9.
struct ThreeTaps {
  static constexpr int kInputs = 6, kPoints = 6, kOutputs = 4, kStep = 4;

  static INLINE void spread(const Floats* d, Floats* v) {
    const Floats even = d[4] - d[2], odd = d[3] - d[1];
    v[0] = 4 * (d[0] - d[2]) + even;
    v[1] = (d[3] + d[4]) - 4 * (d[1] + d[2]);
    v[2] = 4 * (d[1] - d[2]) + (d[4] - d[3]);
    v[3] = even + 2 * odd;
    v[4] = even - 2 * odd;
    v[5] = (d[5] - d[3]) - 4 * odd;
  }

  static INLINE void collect(const Floats* m, Floats* y) {
    const Floats even1 = m[1] + m[2], odd1 = m[1] - m[2], even2 = m[3] + m[4], odd2 = m[3] - m[4];
    y[0] = m[0] + even1 + even2;
    y[1] = odd1 + 2 * odd2;
    y[2] = even1 + 4 * even2;
    y[3] = odd1 + 8 * odd2 + m[5];
  }
};

// With a third tap of zero, the point ∞ has no weight.
struct TwoTaps {
  static constexpr int kInputs = 5, kPoints = 5, kOutputs = 4, kStep = 4;

  static INLINE void spread(const Floats* d, Floats* v) {
    const Floats padded[] = {d[0], d[1], d[2], d[3], d[4], Floats{}};
    Floats all[6];
    ThreeTaps::spread(padded, all);
    UNROLL for (int i = 0; i < kPoints; ++i) v[i] = all[i];
  }

  static INLINE void collect(const Floats* m, Floats* y) {
    const Floats all[] = {m[0], m[1], m[2], m[3], m[4], Floats{}};
    ThreeTaps::collect(all, y);
  }
};

// Three taps after upsampling. A map of pairs is zero at the point −1: 1.56 products a pixel.
struct Upsampled {
  static constexpr int kInputs = 4, kPoints = 5, kOutputs = 4, kStep = 2;

  static INLINE void spread(const Floats* d, Floats* v) {
    const Floats pairs[] = {d[0], d[1], d[1], d[2], d[2], d[3]};
    Floats all[6];
    ThreeTaps::spread(pairs, all);
    UNROLL for (int i = 0; i < kPoints; ++i) v[i] = all[i + (i > 1)];
  }

  static INLINE void collect(const Floats* m, Floats* y) {
    const Floats all[] = {m[0], m[1], Floats{}, m[2], m[3], m[4]};
    ThreeTaps::collect(all, y);
  }
};

// Three taps with a stride of two are two taps on the even inputs, and one on the odd: 6.25.
struct Strided {
  static constexpr int kInputs = 5, kPoints = 5, kOutputs = 2, kStep = 4;

  static INLINE void spread(const Floats* d, Floats* v) {
    v[0] = d[0] - d[2], v[1] = d[1], v[2] = d[2], v[3] = d[3], v[4] = d[4] - d[2];
  }

  static INLINE void collect(const Floats* m, Floats* y) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[4] + m[3] + m[2];
  }
};
