// What becomes of a convolution's sums. Each multiplying warpgroup has a `Writer`, which `take`s
// one tile after another, through a staging area of its own in shared memory.
#pragma once

#include "conv/shape.cuh"
#include "norm/states.cuh"

// Writes  y         as (group across × 64, rows, columns, group down, samples), fastest first
//         partials  (samples, kOutputs, parts): the moments of y, one part from each writer of it
struct ToMap {
  TensorMap y;
  Moments<float>* partials;
  int rows;
  int width;  // in pixels, and before any upsampling

  static constexpr int kStaged = STAGED;  // columns of a tile that go out in one box
  static constexpr int kPixels = !kUp && kOutputs < kGroup ? kGroup / kOutputs : 1;  // in a cell

  // In the copy engine's 128-byte swizzle: vector v of a cell in row y lies at v ^ y.
  struct alignas(1024) Staging {
    uint4 cells[kStaged][kTileRows][kGroup / kVector];
  };

  __device__ void prefetch() const { y.prefetch(); }

  struct Writer {
    const ToMap& to;
    Staging& staging;
    int sample, group;
    Moments<float> moments[2] = {};  // of the thread's two channels, over all its tiles

    __device__ void take(const Product& sums, Pixel corner) {
      // Cells beyond the map have sums too, which must not count.
      const int own_pixel = Product::row(0) / (kGroup / kPixels);
      const int columns =
          min((to.width - own_pixel + kPixels - 1) / kPixels - corner.x, kTileColumns);
      Run runs[2][2];
#pragma unroll
      for (int first = 0; first < kTileColumns; first += kStaged) {
        __half2 rounded[kStaged][2];
#pragma unroll
        for (int i = 0; i < 2 * kStaged; ++i) {
          const int x = first + i / 2, lower = i % 2;
          rounded[i / 2][lower] = __floats2half2_rn(sums.at(lower, x, 0), sums.at(lower, x, 1));
        }
        send(rounded, {corner.y, corner.x + first});
        // Of the rounded values, so that the norm takes a flat map to zero.
#pragma unroll
        for (int i = 0; i < 2 * kStaged; ++i) {
          const int x = first + i / 2, lower = i % 2;
          const float2 pair = __half22float2(rounded[i / 2][lower]);
          if (x == 0) runs[lower][0] = {pair.x}, runs[lower][1] = {pair.y};
          else if (x < columns) runs[lower][0].add(pair.x), runs[lower][1].add(pair.y);
        }
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (columns > 0 && corner.y + Product::column_in_eight(i % 2) < to.rows)
          moments[i / 2].merge(runs[i / 2][i % 2].moments(columns));
      }
    }

    // This is one of `writers` that have this group.
    __device__ void finish(int writer, int writers) {
      constexpr int kPhases = kGroups * kGroup / kOutputs;
#pragma unroll
      for (int lower = 0; lower < 2; ++lower) {
        Moments<float>& own = moments[lower];
        for (int lanes : {1, 2}) {
          const auto other = [&](float value) { return __shfl_xor_sync(~0u, value, lanes); };
          own.merge({other(own.count), other(own.mean), other(own.squares)});
        }
        const int row = group * kGroup + Product::row(lower);
        const size_t plane = size_t(sample) * kOutputs + row % kOutputs;
        if (threadIdx.x % 4 == 0)
          to.partials[(plane * kPhases + row / kOutputs) * writers + writer] = own;
      }
    }

   private:
    // Along one row of a tile. Sums are taken about its first value, lest they cancel.
    struct Run {
      float pivot, sum, squares;

      __device__ void add(float value) {
        sum += value - pivot;
        squares += (value - pivot) * (value - pivot);
      }
      __device__ Moments<float> moments(float count) const {
        const float step = quick_ratio(sum, count);
        return {count, pivot + step, squares - step * sum};
      }
    };

    __device__ void send(const __half2 (&rounded)[kStaged][2], Pixel corner) {
      if (leads()) wait_for_copies_out();
      sync_in_warpgroup();
      const int y = threadIdx.x % 8, matrix = threadIdx.x % kWarp / 8;
      const int vector = threadIdx.x % kWarpgroup / kWarp * 2 + matrix % 2;
#pragma unroll
      for (int x = 0; x < kStaged; x += 2) {
        uint4 matrices;
        memcpy(&matrices, rounded[x], sizeof(matrices));
        store_transposed(&staging.cells[x + matrix / 2][y][vector ^ y], matrices);
      }
      publish_shared();
      sync_in_warpgroup();
      if (leads()) {
        to.y.copy_out(&staging, group % kGroupsAcross * kGroup, corner.y, corner.x,
                      group / kGroupsAcross, sample);
      }
    }
  };
};

// Reads   bias    (3)
// Writes  pixels  (samples, height, width, 3), rounded and held to 0–255
// Three colours would leave most of a Product's rows idle, so the rows also hold a cell's two
// pixels, one above the other, and the taps across, which are added up here. A thread's two rows
// are neighbouring taps, and the threads' rows go by (pair of taps, pixel, colour).
struct ToPixels {
  unsigned char* pixels;
  const float* bias;
  int height, width;

  static constexpr int kTapPairs = (kTileColumns - kAdvance) / 2 + 1;

  // The spare column puts the four rows that a half-warp stores in different banks.
  struct alignas(16) Staging {
    float sums[2 * kTapPairs][kTileColumns + 1][kRgb][kTileRows];
  };

  __device__ void prefetch() const {}

  struct Writer {
    const ToPixels& to;
    Staging& staging;
    int sample, group;

    __device__ void take(const Product& sums, Pixel corner) {
      const unsigned thread = threadIdx.x % kWarpgroup, row = thread / 4;
      sync_in_warpgroup();
      if (row < 2 * kTapPairs * kRgb) {
#pragma unroll
        for (int x = 0; x < kTileColumns; ++x) {
          const auto both = [&](int right) {
            return sums.at(0, x, right) + (x + 1 < kTileColumns ? sums.at(1, x + 1, right) : 0);
          };
          float* own = &staging.sums[row / kRgb][x][row % kRgb][Product::column_in_eight(0)];
          *reinterpret_cast<float2*>(own) = {both(0), both(1)};
        }
      }
      sync_in_warpgroup();

      // A task is one byte in each of four rows. Neighbouring threads write neighbouring bytes.
      constexpr int kBytes = kAdvance * kRgb;
      for (unsigned task = thread; task < 4 * kBytes; task += kWarpgroup) {
        const int y = task % 2 * 4, byte = task / 2 % kBytes, below = task / 2 / kBytes;
        const int x = byte / kRgb, c = byte % kRgb;
        float total[4] = {to.bias[c], to.bias[c], to.bias[c], to.bias[c]};
#pragma unroll
        for (int pair = 0; pair < kTapPairs; ++pair) {
          const auto part =
              *reinterpret_cast<const float4*>(&staging.sums[2 * pair + below][x + 2 * pair][c][y]);
          total[0] += part.x, total[1] += part.y, total[2] += part.z, total[3] += part.w;
        }
        const int top = 2 * (corner.y + y) + below;
        unsigned char* out =
            to.pixels + ((size_t(sample) * to.height + top) * to.width + corner.x) * kRgb + byte;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (top + 2 * i < to.height && corner.x + x < to.width)
            out[size_t(2 * i * kRgb) * to.width] = as_level(total[i]);
        }
      }
    }

    __device__ void finish(int, int) {}
  };
};
