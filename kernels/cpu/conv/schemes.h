// Winograd's minimal filtering along one axis. `input_transform` maps kInputs values to kPoints,
// each of those is multiplied by a weight, and `output_transform` maps the products to kOutputs.
// styleforge/engine/cpu/winograd.py has the weight transforms.
//
// A tile's inputs begin kTileStep after those of the previous tile. The transforms are written in
// differences, so that a constant map stays exactly constant.
#pragma once

#include "common/vector.h"

// F(4, 3), at the points 0, ±1, ±2 and ∞. In 2-D it takes 2.25 products per output in place of 9.
struct ThreeTaps {
  static constexpr int kInputs = 6, kPoints = 6, kOutputs = 4, kTileStep = 4;

  static INLINE void input_transform(const Floats* d, Floats* v) {
    const Floats even = d[4] - d[2], odd = d[3] - d[1];
    v[0] = 4 * (d[0] - d[2]) + even;
    v[1] = (d[3] + d[4]) - 4 * (d[1] + d[2]);
    v[2] = 4 * (d[1] - d[2]) + (d[4] - d[3]);
    v[3] = even + 2 * odd;
    v[4] = even - 2 * odd;
    v[5] = (d[5] - d[3]) - 4 * odd;
  }

  static INLINE void output_transform(const Floats* m, Floats* y) {
    const Floats even1 = m[1] + m[2], odd1 = m[1] - m[2], even2 = m[3] + m[4], odd2 = m[3] - m[4];
    y[0] = m[0] + even1 + even2;
    y[1] = odd1 + 2 * odd2;
    y[2] = even1 + 4 * even2;
    y[3] = odd1 + 8 * odd2 + m[5];
  }
};

// F(4, 2) is F(4, 3) with a third tap of zero, which gives the point ∞ no weight.
struct TwoTaps {
  static constexpr int kInputs = 5, kPoints = 5, kOutputs = 4, kTileStep = 4;

  static INLINE void input_transform(const Floats* d, Floats* v) {
    const Floats padded[] = {d[0], d[1], d[2], d[3], d[4], Floats{}};
    Floats all[6];
    ThreeTaps::input_transform(padded, all);
    UNROLL for (int i = 0; i < kPoints; ++i) v[i] = all[i];
  }

  static INLINE void output_transform(const Floats* m, Floats* y) {
    const Floats all[] = {m[0], m[1], m[2], m[3], m[4], Floats{}};
    ThreeTaps::output_transform(all, y);
  }
};

// F(4, 3) after nearest-neighbour upsampling by 2. An input of repeated pairs transforms to zero at
// the point −1, which leaves 1.56 products per output in 2-D.
struct Upsampled {
  static constexpr int kInputs = 4, kPoints = 5, kOutputs = 4, kTileStep = 2;

  static INLINE void input_transform(const Floats* d, Floats* v) {
    const Floats pairs[] = {d[0], d[1], d[1], d[2], d[2], d[3]};
    Floats all[6];
    ThreeTaps::input_transform(pairs, all);
    UNROLL for (int i = 0; i < kPoints; ++i) v[i] = all[i + (i > 1)];
  }

  static INLINE void output_transform(const Floats* m, Floats* y) {
    const Floats all[] = {m[0], m[1], Floats{}, m[2], m[3], m[4]};
    ThreeTaps::output_transform(all, y);
  }
};

// Three taps with a stride of two are F(2, 2) on the even inputs and one tap on the odd inputs. In
// 2-D that takes 6.25 products per output.
struct Strided {
  static constexpr int kInputs = 5, kPoints = 5, kOutputs = 2, kTileStep = 4;

  static INLINE void input_transform(const Floats* d, Floats* v) {
    v[0] = d[0] - d[2], v[1] = d[1], v[2] = d[2], v[3] = d[3], v[4] = d[4] - d[2];
  }

  static INLINE void output_transform(const Floats* m, Floats* y) {
    y[0] = m[0] + m[1] + m[2], y[1] = m[4] + m[3] + m[2];
  }
};
