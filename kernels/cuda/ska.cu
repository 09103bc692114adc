// SKA: a K×K convolution with separate weights at every pixel. Channel c uses the weights of weight
// channel c mod Cw.
//
// A thread loads the weights of V adjacent elements into registers, and loops over the channels
// that share them. The V elements are pixels of a row if x is contiguous, and channels of a pixel
// if it is channels-last. threadIdx.x runs along a row of the image and threadIdx.y down the rows,
// so that the block loads most of a thread's neighbours anyway, and they hit in L1.

#include "common/divisor.cuh"
#include "common/vector.cuh"

struct Geometry {
  int channels, width;
  Divisor height, weight_channels;
  Divisor channel_step;  // between a thread's channels; a multiple of weight_channels
  Divisor tiles;         // blocks along a row
  int row_threads;       // threads along a row
  int rows;              // of all samples; if x is contiguous, of `channel_step` planes of each
};

// A view of w or dw: (samples, weight_channels, K², height, width), with any strides. kPacked means
// that a thread's weights are whole vectors: one for each tap if x is contiguous, or all
// consecutive if it is channels-last.
template <typename T>
struct Weights {
  T* data;
  long long sample, channel, tap, row, column;  // strides
};

// Above this K, the K² weights do not fit in registers, so the kernels take a row of taps at a
// time.
constexpr int kMaxRegisterK = 7;

template <typename T, int V, bool kChannelsLast, int K>
struct ThreadCoord {
  static constexpr int kRadius = K / 2;
  using Row = Array<Array<Real<T>, V>, K>;  // [tap in the row][element]

  const Geometry geometry;
  int n, channel, i, j;
  bool active;

  __device__ explicit ThreadCoord(Geometry geometry) : geometry(geometry) {
    const int column = blockIdx.x % geometry.tiles * blockDim.x + threadIdx.x;
    const int row = blockIdx.x / geometry.tiles * blockDim.y + threadIdx.y;
    const int image = row / geometry.height;
    active = column < geometry.row_threads && row < geometry.rows;
    i = row % geometry.height;
    if constexpr (kChannelsLast) {
      n = image, channel = column * V % geometry.channel_step,
      j = column * V / geometry.channel_step;
    } else {
      n = image / geometry.channel_step, channel = image % geometry.channel_step, j = column * V;
    }
  }

  // Calls visit(offset) for each of the thread's channels, with its vector's offset in x, y, dx or
  // dy.
  template <int kUnroll, typename Visit>
  __device__ void for_each_channel(Visit visit) const {
    const size_t sample = n, plane = size_t(geometry.height) * geometry.width;
    const size_t pixel = size_t(i) * geometry.width + j;
    size_t offset = kChannelsLast ? (sample * plane + pixel) * geometry.channels + channel
                                  : (sample * geometry.channels + channel) * plane + pixel;
    const size_t stride = kChannelsLast ? geometry.channel_step : geometry.channel_step * plane;
#pragma unroll kUnroll
    for (int c = channel; c < geometry.channels; c += geometry.channel_step, offset += stride)
      visit(offset);
  }

  __device__ bool has_row(int a) const { return unsigned(i + a - kRadius) < geometry.height.value; }
  __device__ bool has_column(int b) const { return unsigned(j + b - kRadius) < geometry.width; }

  // Says whether tap (a, b) of element v is inside the image. The compiler folds the tests that
  // compare only a, b and v.
  __device__ bool has_tap(int a, int b, int v) const {
    const int column = kChannelsLast ? b : b + v;
    const bool own_column = unsigned(column - kRadius) < (kChannelsLast ? 1 : V);
    return (a == kRadius || has_row(a)) && (own_column || has_column(column));
  }

  // Loads the neighbours of the vector at `centre` for row a of the taps, with zero padding.
  __device__ Row neighbours(const T* centre, int a) const {
    const int pixel_stride = kChannelsLast ? geometry.channels : 1;
    const T* middle = centre + (long long)(a - kRadius) * geometry.width * pixel_stride;
    Row row;
    if constexpr (kChannelsLast) {
#pragma unroll
      for (int b = 0; b < K; ++b) {
        const T* neighbour = middle + (b - kRadius) * pixel_stride;
        const auto values = load_if<V>(has_row(a) && has_column(b), neighbour);
#pragma unroll
        for (int v = 0; v < V; ++v) row[b][v] = values[v];
      }
    } else {
      const auto values = load_if<V>(has_row(a), middle);
      Real<T> line[V + K - 1];
#pragma unroll
      for (int b = 0; b < V + K - 1; ++b) {
        line[b] = b >= kRadius && b < kRadius + V
                      ? values[b - kRadius]
                      : load_if<1>(has_row(a) && has_column(b), middle + b - kRadius)[0];
      }
#pragma unroll
      for (int b = 0; b < K; ++b) {
#pragma unroll
        for (int v = 0; v < V; ++v) row[b][v] = line[b + v];
      }
    }
    return row;
  }

  template <typename W>
  __device__ W* first_weight(Weights<W> w) const {
    return w.data + n * w.sample + channel % geometry.weight_channels * w.channel + i * w.row +
           j * w.column;
  }
};

// Loads row a of a thread's taps. With kTransposed, each is the weight that a neighbour applies to
// this pixel, which is the opposite tap of that neighbour's weights. A tap outside the image gets
// zero, since its weight may be NaN or infinite.
template <bool kPacked, bool kTransposed, typename T, int V, bool kChannelsLast, int K>
__device__ auto load_taps(const ThreadCoord<T, V, kChannelsLast, K>& coord, Weights<const T> w,
                          int a) {
  const T* __restrict__ first = coord.first_weight(w);
  typename ThreadCoord<T, V, kChannelsLast, K>::Row taps;
#pragma unroll
  for (int b = 0; b < K; ++b) {
    const int tap = kTransposed ? K * K - 1 - (a * K + b) : a * K + b;
    if constexpr (kPacked && !kChannelsLast && kTransposed) {
      taps[b] = coord.neighbours(first + tap * w.tap, a)[b];
      continue;
    }
#pragma unroll
    for (int v = 0; v < V; ++v) {
      const bool inside = coord.has_tap(a, b, v);
      if constexpr (kPacked && !kTransposed) {
        // The compiler merges all the loads of the same vector into one.
        const int at = v * K * K + tap;
        const auto weight = kChannelsLast ? load_readonly<V>(first + at / V * V)[at % V]
                                          : load_readonly<V>(first + tap * w.tap)[v];
        taps[b][v] = inside ? weight : 0;
      } else {
        const int down = kTransposed ? a - K / 2 : 0, right = kTransposed ? b - K / 2 : 0;
        const long long at =
            kPacked ? v * K * K + tap : tap * w.tap + v * (kChannelsLast ? w.channel : w.column);
        taps[b][v] = load_if<1>(inside, first + down * w.row + right * w.column + at)[0];
      }
    }
  }
  return taps;
}

// Reads   x, w
// Writes  y; or dx, with kTransposed and dy in place of x
template <typename T, int V, bool kChannelsLast, int K, bool kPacked, bool kTransposed>
__global__ void __launch_bounds__(THREADS, 4)
    aggregate(Geometry geometry, const T* __restrict__ x, Weights<const T> w, T* __restrict__ y) {
  const ThreadCoord<T, V, kChannelsLast, K> coord(geometry);
  if (!coord.active) return;
  // Without this prefetch, each channel in turn would stall on HBM.
  coord.template for_each_channel<1>([&](size_t at) { prefetch(x + at); });

  constexpr int kRegisterRows = K <= kMaxRegisterK ? K : 1;
  typename decltype(coord)::Row taps[kRegisterRows];
  if constexpr (kRegisterRows == K) {
#pragma unroll
    for (int a = 0; a < K; ++a) taps[a] = load_taps<kPacked, kTransposed>(coord, w, a);
  }

  coord.template for_each_channel<2>([&](size_t at) {
    Real<T> sum[V] = {};
#pragma unroll kRegisterRows
    for (int a = 0; a < K; ++a) {
      if constexpr (kRegisterRows < K) taps[0] = load_taps<kPacked, kTransposed>(coord, w, a);
      const auto values = coord.neighbours(x + at, a);
#pragma unroll
      for (int b = 0; b < K; ++b) {
#pragma unroll
        for (int v = 0; v < V; ++v) sum[v] += taps[a % kRegisterRows][b][v] * values[b][v];
      }
    }
    store<V>(y + at, [&](int v) { return sum[v]; });
  });
}

// Reads   x, dy
// Writes  dw
// channel_step equals weight_channels, so one thread computes a whole sum and needs no atomics.
template <typename T, int V, bool kChannelsLast, int K, bool kPacked>
__global__ void __launch_bounds__(THREADS, 4)
    correlate(Geometry geometry, const T* __restrict__ x, const T* __restrict__ dy, Weights<T> dw) {
  const ThreadCoord<T, V, kChannelsLast, K> coord(geometry);
  if (!coord.active) return;

  constexpr int kRegisterRows = K <= kMaxRegisterK ? K : 1;
  for (int top = 0; top < K; top += kRegisterRows) {
    Real<T> sums[kRegisterRows * K][V] = {};
    coord.template for_each_channel<1>([&](size_t at) {
      const Vector<T, V> gradient = load<V>(dy + at);
#pragma unroll
      for (int a = 0; a < kRegisterRows; ++a) {
        const auto values = coord.neighbours(x + at, top + a);
#pragma unroll
        for (int b = 0; b < K; ++b) {
#pragma unroll
          for (int v = 0; v < V; ++v) sums[a * K + b][v] += gradient[v] * values[b][v];
        }
      }
    });

    // A tap outside the image gets zero, also where dy is NaN or infinite.
#pragma unroll
    for (int t = 0; t < kRegisterRows * K; ++t) {
#pragma unroll
      for (int v = 0; v < V; ++v)
        if (!coord.has_tap(top + t / K, t % K, v)) sums[t][v] = 0;
    }

    T* first = coord.first_weight(dw) + top * K * dw.tap;
#pragma unroll
    for (int t = 0; t < kRegisterRows * K; ++t) {
      if constexpr (kPacked && kChannelsLast && kRegisterRows == K) {
        store<V>(first + t * V, [&](int v) {
          const int at = t * V + v;
          return sums[at % (K * K)][at / (K * K)];
        });
      } else if constexpr (kPacked && !kChannelsLast) {
        store<V>(first + t * dw.tap, [&](int v) { return sums[t][v]; });
      } else {
#pragma unroll
        for (int v = 0; v < V; ++v) {
          first[t * dw.tap + v * (kChannelsLast ? dw.channel : dw.column)] = T(sums[t][v]);
        }
      }
    }
  }
}
