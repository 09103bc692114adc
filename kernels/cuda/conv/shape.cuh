// The compile-time shape of one convolution, and its tile scheduler. The host defines the macros,
// whose values come from styleforge/engine/gemm/conv.py.
//
// The convolution is an implicit GEMM. Its output is a grid of cells, each of one or more groups of
// 64 values; a cell is usually one pixel. One group of one tile of cells is one Accumulator: the
// group's weights are the 64 rows (M), and the tile's 256 cells are the columns (N).
#pragma once

#include "common/divisor.cuh"
#include "common/layout.cuh"
#include "common/mma.cuh"

constexpr int kGroupSize = 64;
constexpr int kTileRows = 8, kTileColumns = 32;  // A tile column is one n8 block of the MMA.
constexpr int kVectorSize = 8;                   // halves in 16 bytes

constexpr int kChannels = CHANNELS, kOutputs = OUTPUTS;
constexpr int kTapsY = TAPS_Y, kTapsX = TAPS_X, kStrideY = STRIDE_Y, kStrideX = STRIDE_X;
constexpr int kTileStep = TILE_STEP;  // columns from one tile to the next
constexpr bool kUpsample = UP;        // If set, each group is a phase of the upsampled output.
constexpr int kGroups = GROUPS, kGroupsX = kUpsample ? kGroups / 2 : kGroups;
constexpr int kResidentGroups = RESIDENT_GROUPS;  // the groups that one block computes
constexpr int kSlices = kGroups / kResidentGroups;

// A patch is the input that a tile needs, halo included. It is split into chunks of a few channels,
// and each chunk occupies one of the kStages pipeline stages in shared memory.
constexpr int kPatchRows = PATCH_ROWS, kPatchColumns = PATCH_COLUMNS;
constexpr int kChunkVectors = CHUNK_VECTORS;  // per pixel, in one chunk
constexpr int kChunkChannels = kChunkVectors * kVectorSize, kChunks = kChannels / kChunkChannels;
constexpr int kStages = STAGES;

// chunk_offset is a vector's index in a chunk, before any swizzle. A chunk is column-major, and
// with a stride of two, even and odd rows lie apart, as two phases. So the pixels that one tap
// reads for a column of the tile are eight consecutive rows of the MMA's B operand. Every tap reads
// the same chunk at another offset, and no im2col copy is made.
constexpr int kChunkSize = CHUNK_SIZE;
__device__ constexpr int chunk_offset(int y, int x, int vector = 0) {
  return y % kStrideY * PHASE_PITCH + y / kStrideY * ROW_PITCH + x * COLUMN_PITCH +
         vector * VECTOR_PITCH;
}

// A block is made of warpgroups. Its last kTransformThreads transform each loaded chunk in place.
constexpr int kThreads = THREADS, kTransformThreads = TRANSFORM_THREADS;

__device__ inline bool is_leader() { return threadIdx.x % kWarpgroupSize == 0; }
__device__ inline unsigned transform_rank() { return threadIdx.x - (kThreads - kTransformThreads); }

// Named barriers are used only where a block has several warpgroups, since they would limit the
// blocks on an SM.
__device__ inline void warpgroup_sync() {
  const int barrier = kThreads == kWarpgroupSize ? 0 : 1 + threadIdx.x / kWarpgroupSize;
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(kWarpgroupSize) : "memory");
}

struct TileGrid {
  int count;        // tiles in one sample
  Divisor columns;  // tiles in one row
  Divisor blocks;   // thread blocks that share a sample's tiles, for each slice of the groups
  int reverse;
};

// An upsampling layer's groups are the phases of its output, which read the patch a pixel apart.
__device__ inline int group_offset(int group) {
  return kUpsample ? chunk_offset(group / kGroupsX, group % kGroupsX) : 0;
}

struct Chunk {
  int sample;
  Pixel origin;  // the tile's first cell
  int index;

  __device__ int channel() const { return index * kChunkChannels; }
};

// A static persistent scheduler. A block takes every `grid.blocks`-th tile of one sample, starting
// at `rank`, for one slice of kResidentGroups groups.
struct TileScheduler {
  TileGrid grid;
  int sample, rank, slice;

  __device__ explicit TileScheduler(TileGrid grid)
      : grid(grid),
        sample(blockIdx.x / kSlices / grid.blocks),
        rank(blockIdx.x / kSlices % grid.blocks),
        slice(blockIdx.x % kSlices) {}

  __device__ bool has_tile(int iter) const { return rank + iter * grid.blocks < grid.count; }

  __device__ Pixel origin(int iter) const {
    int tile = rank + iter * grid.blocks;
    if (grid.reverse) tile = grid.count - 1 - tile;
    return {tile / grid.columns * kTileRows, tile % grid.columns * kTileStep};
  }

  // `seq` numbers the chunks of all the block's tiles, in the order in which they are loaded.
  __device__ bool has_chunk(unsigned seq) const { return has_tile(seq / kChunks); }
  __device__ Chunk chunk(unsigned seq) const {
    return {sample, origin(seq / kChunks), int(seq % kChunks)};
  }
};
