// The convolution's epilogues. Each consumer warpgroup has a `Writer`, which stores one tile after
// another through its own staging buffer in shared memory.
#pragma once

#include "conv/shape.cuh"
#include "norm/states.cuh"

// Writes  y         as (group x × 64, rows, columns, group y, samples), fastest first
//         partials  (samples, kOutputs, parts): the moments of y, one part from each Writer
struct MapEpilogue {
  TensorMap y;
  Moments<float>* partials;
  int rows;
  int width;  // in pixels, and before any upsampling

  static constexpr int kEpilogueColumns = EPILOGUE_COLUMNS;  // tile columns in one TMA store
  static constexpr int kCellPixels =
      !kUpsample && kOutputs < kGroupSize ? kGroupSize / kOutputs : 1;

  // The buffer has TMA's 128-byte swizzle: vector v of a cell in row y lies at v ^ y.
  struct alignas(1024) Staging {
    uint4 cells[kEpilogueColumns][kTileRows][kGroupSize / kVectorSize];
  };

  __device__ void prefetch_descriptor() const { y.prefetch_descriptor(); }

  struct Writer {
    const MapEpilogue& epilogue;
    Staging& staging;
    int sample, group;
    Moments<float> moments[2] = {};  // of the thread's two channels, over all its tiles

    __device__ void store_tile(const Accumulator& acc, Pixel origin) {
      // Cells outside the map are accumulated too, and must be left out of the moments.
      const int cell_pixel = Accumulator::row(0) / (kGroupSize / kCellPixels);
      const int columns = min(
          (epilogue.width - cell_pixel + kCellPixels - 1) / kCellPixels - origin.x, kTileColumns);
      ShiftedSums row_sums[2][2];
#pragma unroll
      for (int first = 0; first < kTileColumns; first += kEpilogueColumns) {
        __half2 rounded[kEpilogueColumns][2];
#pragma unroll
        for (int i = 0; i < 2 * kEpilogueColumns; ++i) {
          const int x = first + i / 2, r = i % 2;
          rounded[i / 2][r] = __floats2half2_rn(acc.at(r, x, 0), acc.at(r, x, 1));
        }
        store_box(rounded, {origin.y, origin.x + first});
        // The moments are those of the rounded values, so that the norm maps a constant to zero.
#pragma unroll
        for (int i = 0; i < 2 * kEpilogueColumns; ++i) {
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

    // Stores the moments. `writer` is this Writer's index among the `writers` of its group.
    __device__ void write_partials(int writer, int writers) {
      constexpr int kPhases = kGroups * kGroupSize / kOutputs;
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        Moments<float>& merged = moments[r];
        for (int lane_mask : {1, 2}) {
          const auto other = [&](float value) { return __shfl_xor_sync(~0u, value, lane_mask); };
          merged.merge({other(merged.count), other(merged.mean), other(merged.m2)});
        }
        const int row = group * kGroupSize + Accumulator::row(r);
        const size_t plane = size_t(sample) * kOutputs + row % kOutputs;
        if (threadIdx.x % 4 == 0)
          epilogue.partials[(plane * kPhases + row / kOutputs) * writers + writer] = merged;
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

    __device__ void store_box(const __half2 (&rounded)[kEpilogueColumns][2], Pixel origin) {
      if (is_leader()) tma_store_wait();
      warpgroup_sync();
      const int y = threadIdx.x % 8, matrix = threadIdx.x % kWarpSize / 8;
      const int vector = threadIdx.x % kWarpgroupSize / kWarpSize * 2 + matrix % 2;
#pragma unroll
      for (int x = 0; x < kEpilogueColumns; x += 2) {
        uint4 matrices;
        memcpy(&matrices, rounded[x], sizeof(matrices));
        stmatrix_transposed(&staging.cells[x + matrix / 2][y][vector ^ y], matrices);
      }
      fence_proxy_async();
      warpgroup_sync();
      if (is_leader()) {
        epilogue.y.tma_store(&staging, group % kGroupsX * kGroupSize, origin.y, origin.x,
                             group / kGroupsX, sample);
      }
    }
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

  __device__ void prefetch_descriptor() const {}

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
      for (unsigned task = thread; task < 4 * kBytes; task += kWarpgroupSize) {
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

    __device__ void write_partials(int, int) {}
  };
};
