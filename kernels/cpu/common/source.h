// Tensor views, the deferred norm, and running moments.
#pragma once

#include "common/activation.h"

// A view of (samples, channels, height, width), with any strides. An absent tensor has null data.
template <typename R>
struct TensorView {
  R* data;
  Size samples, channels, height, width;
  Size sample_stride, channel_stride, row_stride, column_stride;

  R* at(Size n, Size c, Size y = 0, Size x = 0) const {
    return data + n * sample_stride + c * channel_stride + y * row_stride + x * column_stride;
  }
  Size pixels() const { return height * width; }
};

// Reflects a coordinate into 0 to `length` − 1. One too far out for a single reflection is clamped.
constexpr Size reflect(Size i, Size length) {
  const Size distance = max(i, -i);
  return max(min(distance, 2 * (length - 1) - distance), 0);
}

template <typename V>
struct Affine {
  V mean, scale, shift;

  // The mean is not folded into the shift, which would cancel when the mean is much larger than the
  // standard deviation.
  template <typename X>
  INLINE X operator()(X x) const {
    return (x - mean) * scale + shift;
  }
};

// A map whose norm its reader applies: activation((x − mean) × scale + shift) + skip.
template <typename R>
struct DeferredNorm {
  TensorView<const R> x, skip;
  const R* coefficients;  // (samples, 3, channels): the mean, the scale and the shift
  Activation<R> activation;

  // Returns the coefficients of as many channels, from c on, as V has lanes.
  template <typename V>
  INLINE Affine<V> affine(Size n, Size c) const {
    const R* row = coefficients + 3 * n * x.channels + c;
    return {load<V>(row), load<V>(row + x.channels), load<V>(row + 2 * x.channels)};
  }
};

// The sums that add one batch of values to running moments. They are shifted by the running mean,
// since raw sums of x and x² would cancel when the mean is much larger than the standard deviation.
template <typename V>
struct ShiftedSums {
  V mean, sum{}, squares{};

  INLINE void add(V x) {
    sum += x - mean;
    squares += (x - mean) * (x - mean);
  }

  // `count` includes this batch.
  template <typename R>
  INLINE void merge_into(R* means, R* m2, R count) const {
    const V delta = sum * (1 / count);
    store(means, mean + delta);
    store(m2, load<V>(m2) + (squares - delta * sum));
  }
};
