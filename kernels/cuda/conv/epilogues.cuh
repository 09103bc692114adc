// The convolution's epilogues. Each consumer warpgroup has a `Writer`, which stores one tile after
// another, and a `Staging` buffer in shared memory.
#pragma once

#include "conv/shape.cuh"
#include "norm/totals.cuh"

// Writes  y       through the architecture's `Store`, kColumns columns of a tile at a time
// Adds    totals  (samples, kOutputs / group_size): the moments of y, once from each Writer
// `Store::output(r)` says which of a group's 64 values a thread's row of the Accumulator holds.
template <typename Store>
struct MapEpilogue {
  Store y;
  Totals totals;
  Divisor group_size;
  int rows;
  int width;  // in pixels, and before any upsampling

  using Staging = typename Store::Staging;
  static constexpr int kColumns = Store::kColumns;
  static constexpr int kCellPixels =
      !kUpsample && kOutputs < kGroupSize ? kGroupSize / kOutputs : 1;

  struct Writer {
    const MapEpilogue& epilogue;
    Staging& staging;
    int sample, group;
    Moments<float> moments[2] = {};  // of the thread's two channels, over all its tiles

    __device__ void store_tile(const Accumulator& acc, Pixel origin) {
      // Cells outside the map are accumulated too, and must be left out of the moments.
      const int cell_pixel = Store::output(0) / (kGroupSize / kCellPixels);
      const int columns = min(
          (epilogue.width - cell_pixel + kCellPixels - 1) / kCellPixels - origin.x, kTileColumns);
      ShiftedSums row_sums[2][2];
#pragma unroll
      for (int first = 0; first < kTileColumns; first += kColumns) {
        __half2 rounded[kColumns][2];
#pragma unroll
        for (int i = 0; i < 2 * kColumns; ++i) {
          const int x = first + i / 2, r = i % 2;
          rounded[i / 2][r] = __floats2half2_rn(acc.at(r, x, 0), acc.at(r, x, 1));
        }
        epilogue.y.store(rounded, staging, sample, group, {origin.y, origin.x + first});
        // The moments are those of the rounded values, so that the norm maps a constant to zero.
#pragma unroll
        for (int i = 0; i < 2 * kColumns; ++i) {
          const int x = first + i / 2, r = i % 2;
          const float2 pair = __half22float2(rounded[i / 2][r]);
          if (x == 0) row_sums[r][0] = {pair.x}, row_sums[r][1] = {pair.y};
          else if (x < columns) row_sums[r][0].add(pair.x), row_sums[r][1].add(pair.y);
        }
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (columns > 0 && origin.y + Accumulator::column_in_n8(i % 2) < epilogue.rows)
          moments[i / 2].merge(row_sums[i / 2][i % 2].moments(columns));
      }
    }

    __device__ void add_moments() {
      const Divisor group_size = epilogue.group_size;
      const double most = double(epilogue.rows) * epilogue.width * group_size * (kUpsample ? 4 : 1);
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        Moments<float>& merged = moments[r];
        for (int lane_mask : {1, 2}) {
          const auto other = [&](float value) { return __shfl_xor_sync(~0u, value, lane_mask); };
          merged.merge({other(merged.count), other(merged.mean), other(merged.m2)});
        }
        // The four lanes merged in different orders, and must agree to the last bit.
        const auto first = [](float value) { return __shfl_sync(~0u, value, 0, 4); };
        merged = {merged.count, first(merged.mean), first(merged.m2)};
        const int channel = (group * kGroupSize + Store::output(r)) % kOutputs;
        epilogue.totals.add(sample, channel / group_size, blockIdx.x / kSlices, merged, most);
      }
    }

   private:
    // The sums over one row of a tile. They are shifted by its first value to avoid cancellation.
    struct ShiftedSums {
      float pivot, sum, squares;

      __device__ void add(float value) {
        sum += value - pivot;
        squares += (value - pivot) * (value - pivot);
      }
      __device__ Moments<float> moments(float count) const {
        const float delta = fast_div(sum, count);
        return {count, pivot + delta, squares - delta * sum};
      }
    };
  };
};

// Reads   bias    (3)
// Writes  pixels  (samples, height, width, 3), rounded and clamped to 0–255
// Three output channels would leave most of the Accumulator's 64 rows idle. So the rows also span a
// cell's two pixels, one above the other, and the horizontal taps, which this epilogue sums. A
// thread's two rows are adjacent taps, and threads are ordered by (tap pair, pixel, colour).
struct PixelEpilogue {
  unsigned char* pixels;
  const float* bias;
  int height, width;

  static constexpr int kTapPairs = (kTileColumns - kTileStep) / 2 + 1;

  // The padding column puts the four rows that a half-warp stores in different banks.
  struct alignas(16) Staging {
    float sums[2 * kTapPairs][kTileColumns + 1][kRgb][kTileRows];
  };

  struct Writer {
    const PixelEpilogue& epilogue;
    Staging& staging;
    int sample, group;

    __device__ void store_tile(const Accumulator& acc, Pixel origin) {
      const unsigned thread = threadIdx.x % kWarpgroupSize, row = thread / 4;
      warpgroup_sync();
      if (row < 2 * kTapPairs * kRgb) {
#pragma unroll
        for (int x = 0; x < kTileColumns; ++x) {
          const auto tap_pair = [&](int j) {
            return acc.at(0, x, j) + (x + 1 < kTileColumns ? acc.at(1, x + 1, j) : 0);
          };
          float* dst = &staging.sums[row / kRgb][x][row % kRgb][Accumulator::column_in_n8(0)];
          *reinterpret_cast<float2*>(dst) = {tap_pair(0), tap_pair(1)};
        }
      }
      warpgroup_sync();

      // A task is one byte in each of four rows. Adjacent threads write adjacent bytes.
      constexpr int kBytes = kTileStep * kRgb;
#pragma unroll
      for (unsigned first = 0; first < 4 * kBytes; first += kWarpgroupSize) {
        const unsigned task = first + thread;
        if (task >= 4 * kBytes) break;
        const int y = task % 2 * 4, byte = task / 2 % kBytes, below = task / 2 / kBytes;
        const int x = byte / kRgb, c = byte % kRgb;
        float total[4] = {epilogue.bias[c], epilogue.bias[c], epilogue.bias[c], epilogue.bias[c]};
#pragma unroll
        for (int pair = 0; pair < kTapPairs; ++pair) {
          const auto part =
              *reinterpret_cast<const float4*>(&staging.sums[2 * pair + below][x + 2 * pair][c][y]);
          total[0] += part.x, total[1] += part.y, total[2] += part.z, total[3] += part.w;
        }
        const int top = 2 * (origin.y + y) + below;
        unsigned char* out =
            epilogue.pixels +
            ((size_t(sample) * epilogue.height + top) * epilogue.width + origin.x) * kRgb + byte;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (top + 2 * i < epilogue.height && origin.x + x < epilogue.width)
            out[size_t(2 * i * kRgb) * epilogue.width] = to_uint8(total[i]);
        }
      }
    }

    __device__ void add_moments() {}
  };
};
