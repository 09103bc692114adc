// Hopper's Store for a MapEpilogue. It transposes into shared memory, and stores from there by TMA.
#pragma once

#include "common/wgmma.cuh"
#include "conv/shape.cuh"

// Writes  cells  as (group x × 64, rows, columns, group y, samples), fastest first
struct MapStore {
  TensorMap cells;

  static constexpr int kColumns = EPILOGUE_COLUMNS;

  // The buffer has TMA's 128-byte swizzle: vector v of a cell in row y lies at v ^ y.
  struct alignas(1024) Staging {
    uint4 cells[kColumns][kTileRows][kGroupSize / kVectorSize];
  };

  __device__ static int output(int r) { return Accumulator::row(r); }

  __device__ void store(const __half2 (&rounded)[kColumns][2], Staging& staging, int sample,
                        int group, Pixel origin) const {
    if (is_leader()) tma_store_wait();
    warpgroup_sync();
    const int row = threadIdx.x % 8, matrix = threadIdx.x % kWarpSize / 8;
    const int vector = threadIdx.x % kWarpgroupSize / kWarpSize * 2 + matrix % 2;
#pragma unroll
    for (int x = 0; x < kColumns; x += 2) {
      uint4 matrices;
      memcpy(&matrices, rounded[x], sizeof(matrices));
      stmatrix_transposed(&staging.cells[x + matrix / 2][row][vector ^ row], matrices);
    }
    fence_proxy_async();
    warpgroup_sync();
    if (is_leader())
      cells.tma_store(&staging, group % kGroupsX * kGroupSize, origin.y, origin.x,
                      group / kGroupsX, sample);
  }
};
