// SKA: a K×K convolution with weights of its own at every pixel. Channel c uses those of weight
// channel c mod Cw.
//
// A thread takes the weights of V adjacent elements, keeps them in registers, and visits the
// channels that share them. The V are pixels of a row if x is contiguous, and channels of a pixel
// if it is channels-last. blockDim.x runs along a row of the image and blockDim.y down the rows, so
// that most of a thread's neighbours are fetched for its block anyway, and come from L1.

#include "common/divisor.cuh"
#include "common/vector.cuh"

struct Grid {
  int channels, width;
  Divisor height, weight_channels;
  Divisor period;  // channels from one of a thread's to its next: a multiple of weight_channels
  Divisor tiles;   // blocks along a row
  int across;      // threads along a row
  int rows;        // of all samples; if x is contiguous, of `period` planes of each
};

// w or dw: (samples, weight_channels, K², height, width), with any strides. It is `packed` if a
// thread's weights are whole vectors: by tap if contiguous, or all in one run if channels-last.
template <typename T>
struct Weights {
  T* data;
  long long sample, channel, tap, row, column;
};

// Beyond this, K² weights no longer fit in registers, and the kernels go a row of taps at a time.
constexpr int kLargestHeld = 7;

template <typename T, int V, bool kChannelsLast, int K>
struct Site {
  static constexpr int kReach = K / 2;
  using Row = Array<Array<Real<T>, V>, K>;  // [tap in the row][element]

  const Grid grid;
  int n, channel, i, j;
  bool active;

  __device__ explicit Site(Grid grid) : grid(grid) {
    const int across = blockIdx.x % grid.tiles * blockDim.x + threadIdx.x;
    const int row = blockIdx.x / grid.tiles * blockDim.y + threadIdx.y;
    const int image = row / grid.height;
    active = across < grid.across && row < grid.rows;
    i = row % grid.height;
    if constexpr (kChannelsLast) {
      n = image, channel = across * V % grid.period, j = across * V / grid.period;
    } else {
      n = image / grid.period, channel = image % grid.period, j = across * V;
    }
  }

  // For each of the thread's channels, visit(its vector's offset in x, y or a gradient of theirs).
  template <int kUnroll, typename Visit>
  __device__ void for_each_channel(Visit visit) const {
    const size_t sample = n, plane = size_t(grid.height) * grid.width;
    const size_t pixel = size_t(i) * grid.width + j;
    size_t offset = kChannelsLast ? (sample * plane + pixel) * grid.channels + channel
                                  : (sample * grid.channels + channel) * plane + pixel;
    const size_t step = kChannelsLast ? grid.period : grid.period * plane;
#pragma unroll kUnroll
    for (int c = channel; c < grid.channels; c += grid.period, offset += step) visit(offset);
  }

  __device__ bool has_row(int a) const { return unsigned(i + a - kReach) < grid.height.value; }
  __device__ bool has_column(int b) const { return unsigned(j + b - kReach) < grid.width; }

  // The neighbours of the vector at `centre` under row a of the taps; zero outside the image.
  __device__ Row neighbours(const T* centre, int a) const {
    const int between = kChannelsLast ? grid.channels : 1;
    const T* middle = centre + (long long)(a - kReach) * grid.width * between;
    Row row;
    if constexpr (kChannelsLast) {
#pragma unroll
      for (int b = 0; b < K; ++b) {
        const T* neighbour = middle + (b - kReach) * between;
        const auto values = load_if<V>(has_row(a) && has_column(b), neighbour);
#pragma unroll
        for (int v = 0; v < V; ++v) row[b][v] = values[v];
      }
    } else {
      const auto values = load_if<V>(has_row(a), middle);
      Real<T> line[V + K - 1];
#pragma unroll
      for (int b = 0; b < V + K - 1; ++b) {
        line[b] = b >= kReach && b < kReach + V
                      ? values[b - kReach]
                      : load_if<1>(has_row(a) && has_column(b), middle + b - kReach)[0];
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
    return w.data + n * w.sample + channel % grid.weight_channels * w.channel + i * w.row +
           j * w.column;
  }
};

// Row a of a thread's taps. Transposed, they are what each neighbour gives to this pixel: the
// opposite tap of that neighbour's weights.
template <bool kPacked, bool kTransposed, typename T, int V, bool kChannelsLast, int K>
__device__ auto load_taps(const Site<T, V, kChannelsLast, K>& site, Weights<const T> w, int a) {
  const T* __restrict__ first = site.first_weight(w);
  typename Site<T, V, kChannelsLast, K>::Row taps;
#pragma unroll
  for (int b = 0; b < K; ++b) {
    const int tap = kTransposed ? K * K - 1 - (a * K + b) : a * K + b;
    if constexpr (kPacked && !kChannelsLast && kTransposed) {
      taps[b] = site.neighbours(first + tap * w.tap, a)[b];
      continue;
    }
#pragma unroll
    for (int v = 0; v < V; ++v) {
      if constexpr (kPacked && !kTransposed) {
        // The compiler makes one load of all those that ask for the same vector.
        const int at = v * K * K + tap;
        taps[b][v] = kChannelsLast ? load_whole<V>(first + at / V * V)[at % V]
                                   : load_whole<V>(first + tap * w.tap)[v];
      } else {
        const int down = kTransposed ? a - K / 2 : 0, right = kTransposed ? b - K / 2 : 0;
        const long long at =
            kPacked ? v * K * K + tap : tap * w.tap + v * (kChannelsLast ? w.channel : w.column);
        const bool inside =
            !kTransposed || (site.has_row(a) && site.has_column(kChannelsLast ? b : b + v));
        taps[b][v] = load_if<1>(inside, first + down * w.row + right * w.column + at)[0];
      }
    }
  }
  return taps;
}

// Reads   x, w
// Writes  y; or, transposed and given dy for x, dx
template <typename T, int V, bool kChannelsLast, int K, bool kPacked, bool kTransposed>
__global__ void __launch_bounds__(THREADS, 4)
    aggregate(Grid grid, const T* __restrict__ x, Weights<const T> w, T* __restrict__ y) {
  const Site<T, V, kChannelsLast, K> site(grid);
  if (!site.active) return;
  // Or each channel would wait for HBM in its turn.
  site.template for_each_channel<1>([&](size_t at) { prefetch(x + at); });

  constexpr int kHeld = K <= kLargestHeld ? K : 1;
  typename decltype(site)::Row taps[kHeld];
  if constexpr (kHeld == K) {
#pragma unroll
    for (int a = 0; a < K; ++a) taps[a] = load_taps<kPacked, kTransposed>(site, w, a);
  }

  site.template for_each_channel<2>([&](size_t at) {
    Real<T> sum[V] = {};
#pragma unroll kHeld
    for (int a = 0; a < K; ++a) {
      if constexpr (kHeld < K) taps[0] = load_taps<kPacked, kTransposed>(site, w, a);
      const auto values = site.neighbours(x + at, a);
#pragma unroll
      for (int b = 0; b < K; ++b) {
#pragma unroll
        for (int v = 0; v < V; ++v) sum[v] += taps[a % kHeld][b][v] * values[b][v];
      }
    }
    store<V>(y + at, [&](int v) { return sum[v]; });
  });
}

// Reads   x, dy
// Writes  dw. The period is weight_channels, so a thread has the whole sum and needs no atomic.
template <typename T, int V, bool kChannelsLast, int K, bool kPacked>
__global__ void __launch_bounds__(THREADS, 4)
    correlate(Grid grid, const T* __restrict__ x, const T* __restrict__ dy, Weights<T> dw) {
  const Site<T, V, kChannelsLast, K> site(grid);
  if (!site.active) return;

  constexpr int kHeld = K <= kLargestHeld ? K : 1;
  for (int top = 0; top < K; top += kHeld) {
    Real<T> sums[kHeld * K][V] = {};
    site.template for_each_channel<1>([&](size_t at) {
      const Vector<T, V> gradient = load<V>(dy + at);
#pragma unroll
      for (int a = 0; a < kHeld; ++a) {
        const auto values = site.neighbours(x + at, top + a);
#pragma unroll
        for (int b = 0; b < K; ++b) {
#pragma unroll
          for (int v = 0; v < V; ++v) sums[a * K + b][v] += gradient[v] * values[b][v];
        }
      }
    });

    T* first = site.first_weight(dw) + top * K * dw.tap;
#pragma unroll
    for (int t = 0; t < kHeld * K; ++t) {
      if constexpr (kPacked && kChannelsLast && kHeld == K) {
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
