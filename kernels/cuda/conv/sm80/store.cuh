// The Store for a MapEpilogue without TMA. It transposes in registers, and needs no barrier.
#pragma once

#include "conv/shape.cuh"

// Writes  cells  (samples, rows, group y, columns, group x × 64)
struct MapStore {
  __half* cells;
  int rows, columns;

  static constexpr int kColumns = 4;
  struct Staging {};

  // The host orders the weights' rows so that the transpose leaves a thread four adjacent outputs.
  // A warp then writes whole 32-byte sectors.
  __device__ static int output(int r) {
    const int quad = threadIdx.x % kWarpSize / 4;
    return threadIdx.x % kWarpgroupSize / kWarpSize * 16 + quad / 2 * 4 + 2 * r + quad % 2;
  }

  __device__ void store(const __half2 (&rounded)[kColumns][2], Staging&, int sample, int group,
                        Pixel origin) const {
    constexpr int kCellSize = kGroupsX * kGroupSize, kGroupsY = kGroups / kGroupsX;
    const int y = origin.y + threadIdx.x % kWarpSize / 4;
    const int first = group % kGroupsX * kGroupSize + threadIdx.x % kWarpgroupSize / kWarpSize * 16;
    const size_t row = (size_t(sample) * rows + y) * kGroupsY + group / kGroupsX;
    __half* out = cells + (row * columns + origin.x) * kCellSize + first + threadIdx.x % 4 * 4;
    const int inside = y < rows ? columns - origin.x : 0;
#pragma unroll
    for (int x = 0; x < kColumns; ++x) {
      uint2 bits;
      memcpy(&bits, rounded[x], sizeof(bits));
      bits = {movmatrix_transposed(bits.x), movmatrix_transposed(bits.y)};
      if (x < inside) *reinterpret_cast<uint2*>(out + x * kCellSize) = bits;
    }
  }
};
