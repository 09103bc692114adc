// Tiled filtered_lrelu. With separable filters the upsampled map z exists only in registers, a few
// elements of a row at a time.
//
// A block computes one tile of y for kChannels channels, in three stages separated by barriers.
// Shared memory holds one line (a row buffer) for each channel of each row of z.
//
//   stage     a thread takes               and, in registers
//   columns   a run of a column of x       upsamples it vertically
//   rows      a line                       upsamples, activates and downsamples it, in place
//   outputs   a run of a column of y       downsamples it vertically
//
// So the stages that touch x and y have neighbouring threads on neighbouring channels or columns,
// and are coalesced in either layout. Every loop over taps is unrolled, and skips the zeros between
// upsampled pixels at compile time. A 2-D filter is a sum of such 1-D passes: for fu all are in the
// rows stage, and for fd in the outputs stage.
#pragma once

#include "filtered_lrelu/pipeline.cuh"

// The sizes along one axis, as in styleforge/ops/_filtered_lrelu/geometry.py.
// styleforge/ops/_filtered_lrelu/tiling.py chooses the tile, so that every tile begins on a
// multiple of kUp in z, and kPhase, the padding modulo kUp, is the same for all of them.
template <int kUp_, int kUpTaps_, int kPhase, int kDown_, int kDownTaps_, int kOutputs_>
struct Axis {
  static constexpr int kUp = kUp_, kUpTaps = kUpTaps_, kDown = kDown_, kDownTaps = kDownTaps_;

  // These count the elements of z that some outputs need, and the inputs that some of z needs.
  __device__ static constexpr int z_extent(int outputs) {
    return (outputs - 1) * kDown + (kDownTaps > kDown ? kDownTaps : kDown);
  }
  __device__ static constexpr int input_extent(int z) {
    return (z + kUpTaps - 2 - kPhase) / kUp + 1;
  }

  static constexpr int kOutputs = kOutputs_, kOwned = kOutputs * kDown;
  static constexpr int kZ = z_extent(kOutputs), kInputs = input_extent(kZ);

  // These give the first tap that falls on an input for element j of z, and that input. Every
  // kUp-th tap after it does too (a polyphase filter).
  __device__ static constexpr int first_tap(int j) { return (kPhase + kUp - j % kUp) % kUp; }
  __device__ static constexpr int first_input(int j) { return (j + first_tap(j) - kPhase) / kUp; }

  // Returns the first input of the tile that begins at z0.
  __device__ static int origin(int z0, int padding) { return (z0 - padding + kPhase) / kUp; }

  template <typename R, typename In>
  __device__ static R upsample(R sum, const Array<R, kUpTaps>& taps, const In& in, int j) {
#pragma unroll
    for (int k = 0; k < (kUpTaps + kUp - 1) / kUp; ++k) {
      const int tap = first_tap(j) + k * kUp;
      if (tap < kUpTaps) sum += taps[tap] * in[first_input(j) + k];
    }
    return sum;
  }

  // Adds element j of z to every output that depends on it.
  template <typename R, int N>
  __device__ static void downsample(Array<R, N>& out, const Array<R, kDownTaps>& taps, R z, int j) {
#pragma unroll
    for (int k = 0; k < (kDownTaps + kDown - 1) / kDown; ++k) {
      const int i = j / kDown - k, tap = j - i * kDown;
      if (i >= 0 && i < N && tap < kDownTaps) out[i] += taps[tap] * z;
    }
  }
};

// R is the type of the arithmetic, which may be a pair of channels, and S is its scalar.
template <typename R, int N, typename S = float>
__device__ Array<R, N> load_taps(Filter filter, int first = 0, int stride = 1, S scale = 1) {
  if constexpr (N == 1) return {splat<R>(scale * filter[first])};
  const float* __restrict__ start = filter.data + filter.first + first * filter.stride;
  Array<R, N> taps;
#pragma unroll
  for (int i = 0; i < N; ++i)
    taps[i] = splat<R>(scale * start[(long long)(i * stride) * filter.stride]);
  return taps;
}

// A run is the consecutive rows that one thread takes: kUpRun of z, or kDownRun of y. kPitch, the
// length of a line, is an odd number of 16-byte vectors, so that no stage has bank conflicts.
template <typename Params, SignMode kMode, typename Y, typename X, bool kUpIs2d, bool kDownIs2d,
          int kChannels, int kUpRun, int kDownRun, int kPitch>
struct Tile {
  using T = typename Params::Element;
  using R = Real<T>;
  static constexpr int kVectorSize = 16 / sizeof(R);
  static constexpr int kRowStride = kChannels * kPitch;

  const Params& p;
  R* lines;
  int n, first_channel, top, left;  // in y

  __device__ R* line(int row, int c) const { return lines + row * kRowStride + c * kPitch; }

  // A 2-D fu needs several rows of x for each line, so those are stored after the lines.
  __device__ R* input_line(int row, int c) const { return line(Y::kZ + row, c); }

  // Returns the number of rows of z that this tile needs, which is smaller at the bottom of y.
  __device__ int rows() const { return Y::z_extent(min(Y::kOutputs, p.y.height - top)); }

  // Calls visit(channel in the tile, column, run) for every run, in a block-stride loop. A thread
  // always has the same channel.
  template <int kColumns, typename Visit>
  __device__ void for_each_run(int runs, Visit visit) const {
    static_assert(THREADS % kChannels == 0);
    constexpr int kAtOnce = THREADS / kChannels;
    const int c = threadIdx.x % kChannels;
    if (first_channel + c >= p.channels) return;
    for (unsigned item = threadIdx.x / kChannels; item < runs * kColumns; item += kAtOnce)
      visit(c, item % kColumns, item / kColumns);
  }

  __device__ void columns_stage() const {
    const auto gain = p.lrelu.gain * Y::kUp * X::kUp;
    const int channel = first_channel + threadIdx.x % kChannels;
    if (channel >= p.channels) return;
    const auto plane = p.x.plane(n, channel);
    const int first_row = Y::origin(top * Y::kDown, p.top);
    const int first_column = X::origin(left * X::kDown, p.left);
    if constexpr (kUpIs2d) {
      for_each_run<X::kInputs>((Y::kInputs + kUpRun - 1) / kUpRun, [&](int c, int column, int run) {
        const auto in =
            plane.template load_column<kUpRun>(first_row + run * kUpRun, first_column + column);
#pragma unroll
        for (int i = 0; i < kUpRun; ++i) {
          if (run * kUpRun + i < Y::kInputs) input_line(run * kUpRun + i, c)[column] = gain * in[i];
        }
      });
    } else {
      const auto taps = load_taps<R, Y::kUpTaps>(p.fu, 0, 1, gain);
      for_each_run<X::kInputs>((rows() + kUpRun - 1) / kUpRun, [&](int c, int column, int run) {
        const auto in = plane.template load_column<Y::input_extent(kUpRun)>(
            first_row + run * (kUpRun / Y::kUp), first_column + column);
        R* first = line(run * kUpRun, c) + column;
#pragma unroll
        for (int j = 0; j < kUpRun; ++j) {
          if (j < Y::kZ % kUpRun || run < Y::kZ / kUpRun) {
            first[j * kRowStride] = Y::upsample(R{}, taps, in, j);
          }
        }
      });
    }
  }

  __device__ static auto load_line(const R* line) {
    Array<R, (X::kInputs + kVectorSize - 1) / kVectorSize * kVectorSize> in;
#pragma unroll
    for (int i = 0; i < X::kInputs; i += kVectorSize) {
      const auto vector = load<kVectorSize>(line + i);
#pragma unroll
      for (int k = 0; k < kVectorSize; ++k) in[i + k] = vector[k];
    }
    return in;
  }

  // Activates z(0), z(1) and so on, and stores in the line what the outputs stage needs of them.
  template <typename Z>
  __device__ void activate_line(int row, int c, Z z) const {
    constexpr int kWords = (X::kZ + kSignsPerWord - 1) / kSignsPerWord;
    const size_t plane = size_t(n) * p.channels + first_channel + c;
    const int z_row = top * Y::kDown + row, z_left = left * X::kDown;
    unsigned words[kWords + 1] = {};
    if constexpr (kMode == kReadSigns) {
      const int column = z_left + p.signs.left;
#pragma unroll
      for (int w = 0; w <= kWords; ++w) {
        words[w] = p.signs.nearest(plane, (column >> 4) + w, z_row + p.signs.top);
      }
#pragma unroll
      for (int w = 0; w < kWords; ++w) {
        words[w] = __funnelshift_r(words[w], words[w + 1], 2 * column);
      }
    }

    constexpr int kOutLength = kDownIs2d ? X::kZ : X::kOutputs;
    Array<R, (kOutLength + kVectorSize - 1) / kVectorSize * kVectorSize> out{};
    const auto taps = load_taps<R, X::kDownTaps>(p.fd);
#pragma unroll
    for (int j = 0; j < X::kZ; ++j) {
      const R value =
          p.lrelu.template apply<kMode>(z(j), words[j / kSignsPerWord], j % kSignsPerWord);
      if constexpr (kDownIs2d) out[j] = value;
      else X::downsample(out, taps, value, j);
    }
#pragma unroll
    for (int i = 0; i < kOutLength; i += kVectorSize) {
      uint4 bits;
      memcpy(&bits, &out[i], sizeof(bits));
      *reinterpret_cast<uint4*>(line(row, c) + i) = bits;
    }

    if constexpr (kMode == kWriteSigns) {
      // Tiles overlap in z. The next tile, if there is one, writes the signs of the overlap.
      if (z_row >= p.signs.rows || (row >= Y::kOwned && top + Y::kOutputs < p.y.height)) return;
      const bool last = left + X::kOutputs >= p.y.width;
#pragma unroll
      for (int w = 0; w < kWords; ++w) {
        const int word = z_left / kSignsPerWord + w;
        if ((w < X::kOwned / kSignsPerWord || last) && word < p.signs.words) {
          p.signs.at(plane, word, z_row) = words[w];
        }
      }
    }
  }

  __device__ void rows_stage() const {
    for_each_run<1>(rows(), [&](int c, int, int row) {
      if constexpr (kUpIs2d) {
        Array<R, X::kZ> z{};
        int input = Y::first_input(row);
#pragma unroll 1
        for (int tap = Y::first_tap(row); tap < Y::kUpTaps; tap += Y::kUp, ++input) {
          const auto taps = load_taps<R, X::kUpTaps>(p.fu, tap * X::kUpTaps);
          const auto in = load_line(input_line(input, c));
#pragma unroll
          for (int j = 0; j < X::kZ; ++j) z[j] = X::upsample(z[j], taps, in, j);
        }
        activate_line(row, c, [&](int j) { return z[j]; });
      } else {
        const auto taps = load_taps<R, X::kUpTaps>(p.fu);
        const auto in = load_line(line(row, c));
        activate_line(row, c, [&](int j) { return X::upsample(R{}, taps, in, j); });
      }
    });
  }

  __device__ void outputs_stage() const {
    const int height = min(Y::kOutputs, p.y.height - top);
    for_each_run<X::kOutputs>((height + kDownRun - 1) / kDownRun, [&](int c, int column, int run) {
      if (left + column >= p.y.width) return;
      // The last run is moved up to end with the tile, so that it stays inside shared memory.
      const int first = min(run * kDownRun, Y::kOutputs - kDownRun);
      const R* z = line(first * Y::kDown, c) + column * (kDownIs2d ? X::kDown : 1);
      Array<R, kDownRun> out{};
#pragma unroll 1
      for (int e = 0; e < (kDownIs2d ? X::kDownTaps : 1); ++e) {
        const auto taps = load_taps<R, Y::kDownTaps>(p.fd, e, kDownIs2d ? X::kDownTaps : 1);
#pragma unroll
        for (int j = 0; j < Y::z_extent(kDownRun); ++j) {
          Y::downsample(out, taps, z[j * kRowStride + e], j);
        }
      }
      T* __restrict__ y = p.y.at(n, first_channel + c, top + first, left + column);
      const int skipped = run * kDownRun - first;
#pragma unroll
      for (int i = 0; i < kDownRun; ++i) {
        const bool in_run = unsigned(i - skipped) < height - run * kDownRun;
        if (in_run) y[(long long)i * p.y.row_stride] = T(out[i]);
      }
    });
  }
};
