// filtered_lrelu with no filters, resampling or padding: bias, leaky ReLU, gain and clamp.
//
// Reads   x, bias; signs with kReadSigns
// Writes  y; signs with kWriteSigns
// Each thread takes one word of the signs: sixteen elements in memory order. So the memory format
// affects only `channel_stride`, the number of consecutive elements that have the same channel.

#include "filtered_lrelu/rectifier.cuh"

template <typename T, int V, SignMode kMode>
__global__ void __launch_bounds__(THREADS)
    bias_lrelu(const T* x, const T* __restrict__ bias, long long elements, long long channel_stride,
               int channels, ClampedLrelu<Real<T>> lrelu, unsigned* signs, T* y) {
  const size_t index = size_t(blockIdx.x) * THREADS + threadIdx.x, first = index * kSignsPerWord;
  if (first >= elements) return;
  const int count = min(elements - (long long)first, (long long)kSignsPerWord);  // a multiple of V

  Vector<T, V> values[kSignsPerWord / V];
#pragma unroll
  for (int k = 0; k < kSignsPerWord; k += V) {
    if (k < count) values[k / V] = load<V>(x + first + k);
  }
  unsigned word = kMode == kReadSigns ? signs[index] : 0;

  T biases[kSignsPerWord] = {};
  if (bias) {
    int c = first / channel_stride % channels;
    int next_change =
        min(channel_stride - (long long)(first % channel_stride), (long long)kSignsPerWord);
    const int change_period = min(channel_stride, (long long)kSignsPerWord);
#pragma unroll
    for (int k = 0; k < kSignsPerWord; ++k) {
      if (k == next_change) c = c + 1 < channels ? c + 1 : 0, next_change += change_period;
      biases[k] = bias[c];
    }
  }

#pragma unroll
  for (int k = 0; k < kSignsPerWord; k += V) {
    if (k >= count) break;
    store<V>(y + first + k, [&](int i) {
      const Real<T> t = (values[k / V][i] + Real<T>(biases[k + i])) * lrelu.gain;
      return lrelu.template apply<kMode>(t, word, k + i);
    });
  }
  if (kMode == kWriteSigns) signs[index] = word;
}
