// filtered_lrelu computed directly from its definition, for factors and filters too large for any
// tile. Threads share nothing, so an element of z is recomputed for every output that uses it.
//
// Reads   x, bias, the filters; signs with kReadSigns
// Writes  y; signs with kWriteSigns
// Each thread writes one element of y. With kWriteSigns, further threads each write a word of
// signs.

#include "filtered_lrelu/pipeline.cuh"

template <typename T>
using Params = FilterParams<BiasedInput<T>>;

struct Resampling {
  int factor, height, width, separable;

  template <typename R>
  __device__ R tap(Filter filter, int a, int e) const {
    return separable ? R(filter[a]) * filter[e] : R(filter[a * width + e]);
  }
};

template <typename T>
__device__ Real<T> upsampled(const Params<T>& p, Resampling up, int n, int c, int i, int j) {
  using R = Real<T>;
  const auto first_tap = [&](int start) {
    return start < 0 ? -start : (up.factor - start % up.factor) % up.factor;
  };
  const int top = i - p.top, left = j - p.left;
  const int bottom = min(up.height, p.x.values.height * up.factor - top);
  const int right = min(up.width, p.x.values.width * up.factor - left);
  const R bias = p.x.bias_of(c);
  R sum = 0;
  for (int a = first_tap(top); a < bottom; a += up.factor) {
    for (int e = first_tap(left); e < right; e += up.factor) {
      const R value = *p.x.values.at(n, c, (top + a) / up.factor, (left + e) / up.factor);
      sum += up.tap<R>(p.fu, a, e) * (value + bias);
    }
  }
  return sum * p.lrelu.gain * up.factor * up.factor;
}

template <typename T, SignMode kMode>
__global__ void __launch_bounds__(THREADS)
    filter_directly(Params<T> p, Resampling up, Resampling down, long long planes) {
  using R = Real<T>;
  size_t index = size_t(blockIdx.x) * THREADS + threadIdx.x;
  const size_t outputs = planes * p.y.height * p.y.width;

  if (index < outputs) {
    const int column = index % p.y.width, row = index / p.y.width % p.y.height;
    const size_t plane = index / p.y.width / p.y.height;
    const int n = plane / p.channels, c = plane % p.channels;
    R sum = 0;
    for (int a = 0; a < down.height; ++a) {
      R row_sum = 0;
      for (int e = 0; e < down.width; ++e) {
        const int i = row * down.factor + a, j = column * down.factor + e, at = j + p.signs.left;
        unsigned word = kMode == kReadSigns ? p.signs.nearest(plane, at >> 4, i + p.signs.top) : 0;
        const R z = upsampled(p, up, n, c, i, j);
        row_sum += down.tap<R>(p.fd, a, e) * p.lrelu.template apply<kMode>(z, word, at & 15);
      }
      sum += row_sum;
    }
    *p.y.at(n, c, row, column) = T(sum);
  } else if (kMode == kWriteSigns && (index -= outputs) < planes * p.signs.words * p.signs.rows) {
    const int row = index % p.signs.rows;
    const int first = index / p.signs.rows % p.signs.words * kSignsPerWord;
    const size_t plane = index / p.signs.rows / p.signs.words;
    unsigned word = 0;
    for (int k = 0; k < kSignsPerWord; ++k) {
      const R z = upsampled(p, up, plane / p.channels, plane % p.channels, row, first + k);
      p.lrelu.template apply<kMode>(z, word, k);
    }
    p.signs.data[index] = word;
  }
}
