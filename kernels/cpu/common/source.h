// Tensors, and a map with the norm that is still to be applied to it.
#pragma once

#include "common/activation.h"

// (samples, channels, height, width), with any strides. An absent tensor has no data.
template <typename R>
struct View {
  R* data;
  Size samples, channels, height, width;
  Size sample_step, channel_step, row_step, column_step;

  R* at(Size n, Size c, Size y = 0, Size x = 0) const {
    return data + n * sample_step + c * channel_step + y * row_step + x * column_step;
  }
  Size pixels() const { return height * width; }
};

// Reflects a coordinate into 0 to `length`. One too far out for that still lands inside.
constexpr Size reflect(Size i, Size length) {
  const Size distance = most(i, -i);
  return most(least(distance, 2 * (length - 1) - distance), 0);
}

template <typename V>
struct Affine {
  V mean, scale, shift;

  // The mean is not folded into the shift: that would cancel when it dwarfs the spread.
  template <typename X>
  INLINE X operator()(X x) const {
    return (x - mean) * scale + shift;
  }
};

// activation((x − mean) × scale + shift) + skip
template <typename R>
struct Source {
  View<const R> x, skip;
  const R* coefficients;  // (samples, mean, scale or shift, channels)
  Activation<R> activation;

  // Of as many channels as V has lanes.
  template <typename V>
  INLINE Affine<V> affine(Size n, Size c) const {
    const R* own = coefficients + 3 * n * x.channels + c;
    return {load<V>(own), load<V>(own + x.channels), load<V>(own + 2 * x.channels)};
  }
};

// Moments that grow a run at a time. The run is summed about the mean so far, since raw sums of
// x and x² would cancel when the mean dwarfs the spread.
template <typename V>
struct Run {
  V mean, sum{}, squares{};

  INLINE void add(V x) {
    sum += x - mean;
    squares += (x - mean) * (x - mean);
  }

  // `count` includes this run.
  template <typename R>
  INLINE void merge_into(R* means, R* all_squares, R count) const {
    const V step = sum * (1 / count);
    store(means, mean + step);
    store(all_squares, load<V>(all_squares) + (squares - step * sum));
  }
};
