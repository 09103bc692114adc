// The arguments that the tiled and the direct kernel share. Both compute, for each plane,
//
//   z = x + bias, upsampled by zero insertion, padded, and filtered by fu    the upsampled map
//   y = the clamped leaky ReLU of z, filtered by fd, and decimated
#pragma once

#include "filtered_lrelu/rectifier.cuh"

// A dense tensor, either contiguous or channels-last.
template <typename T>
struct TensorView {
  T* data;
  long long sample_stride, channel_stride;
  int row_stride, column_stride, height, width;

  __device__ T* at(int n, int c, int row, int column) const {
    return data + n * sample_stride + c * channel_stride + (long long)row * row_stride +
           (long long)column * column_stride;
  }
};

// The taps are read from the caller's tensor, so that streams with different filters cannot race.
struct Filter {
  const float* data;  // Null stands for the filter [1].
  int first, stride;  // The stride is 1 to correlate, and −1 to convolve.

  __device__ float operator[](int i) const { return data ? data[first + i * stride] : 1.f; }
};

// The sign tensor is (planes, words, rows). A word covers sixteen columns of one row of z, so
// threads on adjacent rows access adjacent words.
struct Signs {
  unsigned* data;
  int words, rows;
  int top, left;  // with kReadSigns: the origin of this z within the z whose signs were written

  __device__ unsigned& at(size_t plane, int word, int row) const {
    return data[(plane * words + word) * rows + row];
  }

  // Outside the sign tensor every gradient is already zero, so any word will do.
  __device__ unsigned nearest(size_t plane, int word, int row) const {
    return at(plane, min(max(word, 0), words - 1), min(max(row, 0), rows - 1));
  }
};

// The operator's input: x + bias, padded with zeros.
template <typename T>
struct BiasedInput {
  using Element = T;

  TensorView<const T> values;
  const T* bias;  // may be null

  __device__ Real<T> bias_of(int c) const { return bias ? Real<T>(bias[c]) : 0; }

  struct Plane {
    const TensorView<const T>& x;
    int n, c;
    Real<T> bias;

    template <int N>
    __device__ Array<Real<T>, N> load_column(int row, int column) const {
      const T* __restrict__ first = x.at(n, c, row, column);
      const unsigned height = unsigned(column) < x.width ? x.height : 0;
      Array<Real<T>, N> values;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const bool inside = unsigned(row + i) < height;
        values[i] = load_if<1>(inside, first + (long long)i * x.row_stride)[0];
        if (inside) values[i] += bias;
      }
      return values;
    }
  };

  __device__ Plane plane(int n, int c) const { return {values, n, c, bias_of(c)}; }
};

template <typename Input>
struct FilterParams {
  using Element = typename Input::Element;

  Input x;
  TensorView<Element> y;
  Filter fu, fd;
  Signs signs;
  ClampedLrelu<Real<Element>> lrelu;
  int channels;
  int top, left;  // the padding before z's first row and column
};
