// filtered_lrelu with no filters, resampling or padding: bias, leaky ReLU, gain and clamp.
//
// Reads   x, bias; signs when replaying
// Writes  y; signs when recording
// One thread a word of the signs: sixteen elements in the order in which they are stored, so the
// layout only decides `run`, how many in a row have the same channel.

#include "filtered_lrelu/rectifier.cuh"

template <typename T, int V, Mode kMode>
__global__ void __launch_bounds__(THREADS)
    rectify(const T* x, const T* __restrict__ bias, long long elements, long long run, int channels,
            Rectifier<Real<T>> rectifier, unsigned* signs, T* y) {
  const size_t index = size_t(blockIdx.x) * THREADS + threadIdx.x, first = index * kPerWord;
  if (first >= elements) return;
  const int count = min(elements - (long long)first, (long long)kPerWord);  // a multiple of V

  Vector<T, V> values[kPerWord / V];
#pragma unroll
  for (int k = 0; k < kPerWord; k += V) {
    if (k < count) values[k / V] = load<V>(x + first + k);
  }
  unsigned word = kMode == kReplay ? signs[index] : 0;

  T shifts[kPerWord] = {};
  if (bias) {
    int c = first / run % channels;
    int change = min(run - (long long)(first % run), (long long)kPerWord);
    const int between_changes = min(run, (long long)kPerWord);
#pragma unroll
    for (int k = 0; k < kPerWord; ++k) {
      if (k == change) c = c + 1 < channels ? c + 1 : 0, change += between_changes;
      shifts[k] = bias[c];
    }
  }

#pragma unroll
  for (int k = 0; k < kPerWord; k += V) {
    if (k >= count) break;
    store<V>(y + first + k, [&](int i) {
      const Real<T> t = (values[k / V][i] + Real<T>(shifts[k + i])) * rectifier.gain;
      return rectifier.template apply<kMode>(t, word, k + i);
    });
  }
  if (kMode == kRecord) signs[index] = word;
}
