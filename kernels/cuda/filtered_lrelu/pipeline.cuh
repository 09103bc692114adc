// The arguments that the tiled and the direct kernel share. Both compute, for each plane,
//
//   z = (x + bias) with zeros between its pixels, padded, and filtered by fu    the upsampled map
//   y = rectified z, filtered by fd, and thinned out
#pragma once

#include "filtered_lrelu/rectifier.cuh"

// Dense, and either contiguous or channels-last.
template <typename T>
struct Image {
  T* data;
  long long sample_stride, channel_stride;
  int row_stride, column_stride, height, width;

  __device__ T* at(int n, int c, int row, int column) const {
    return data + n * sample_stride + c * channel_stride + (long long)row * row_stride +
           (long long)column * column_stride;
  }
};

// Read straight from the caller's tensor, so that streams with different filters cannot collide.
struct Filter {
  const float* data;  // null is the filter [1]
  int first, step;    // forwards to correlate, backwards to convolve

  __device__ float operator[](int i) const { return data ? data[first + i * step] : 1.f; }
};

// (planes, words, rows): a word is sixteen columns of one row of z, and threads that have
// neighbouring rows touch neighbouring words.
struct Signs {
  unsigned* data;
  int words, rows;
  int top, left;  // when replaying: where our z begins, in the z that was recorded

  __device__ unsigned& at(size_t plane, int word, int row) const {
    return data[(plane * words + word) * rows + row];
  }

  // Outside the record every gradient is zero already, so any word will do.
  __device__ unsigned nearest(size_t plane, int word, int row) const {
    return at(plane, min(max(word, 0), words - 1), min(max(row, 0), rows - 1));
  }
};

template <typename T>
struct Pipeline {
  Image<const T> x;
  Image<T> y;
  const T* bias;  // may be null
  Filter fu, fd;
  Signs signs;
  Rectifier<Real<T>> rectifier;
  int channels;
  int top, left;  // the padding before z's first row and column

  __device__ Real<T> bias_of(int c) const { return bias ? Real<T>(bias[c]) : 0; }
};
