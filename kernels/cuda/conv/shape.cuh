// The compile-time shape of one convolution, and its tile scheduler. The host defines the macros,
// whose values come from styleforge/engine/sm90/tiling.py.
//
// The convolution is an implicit GEMM. Its output is a grid of cells, each of one or more groups of
// 64 values; a cell is usually one pixel. One group of one tile of cells is one Accumulator: the
// group's weights are the 64 rows (M), and the tile's 256 cells are the columns (N).
#pragma once

#include "common/divisor.cuh"
#include "common/layout.cuh"
#include "common/wgmma.cuh"

constexpr int kGroupSize = 64;
constexpr int kTileRows = 8, kTileColumns = 32;  // A tile column is one n8 block of the wgmma.
constexpr int kVectorSize = 8;                   // halves in 16 bytes

constexpr int kChannels = CHANNELS, kOutputs = OUTPUTS;
constexpr int kTapsY = TAPS_Y, kTapsX = TAPS_X, kStrideY = STRIDE_Y, kStrideX = STRIDE_X;
constexpr int kTileStep = TILE_STEP;  // columns from one tile to the next
constexpr bool kUpsample = UP;        // If set, each group is a phase of the upsampled output.
constexpr int kGroups = GROUPS, kGroupsX = kUpsample ? kGroups / 2 : kGroups;
constexpr int kResidentGroups = RESIDENT_GROUPS;  // groups whose weights stay in a block
constexpr int kSlices = kGroups / kResidentGroups;

// A patch is the input that a tile needs, halo included. It is split into chunks of a few channels,
// and each chunk occupies one of the kStages pipeline stages in shared memory.
constexpr int kPatchRows = PATCH_ROWS, kPatchColumns = PATCH_COLUMNS;
constexpr int kChunkVectors = CHUNK_VECTORS;  // per pixel, in one chunk
constexpr int kChunkChannels = kChunkVectors * kVectorSize, kChunks = kChannels / kChunkChannels;
constexpr int kStages = STAGES;

// chunk_offset is a vector's index in a chunk, before the swizzle. A chunk is column-major, and
// with a stride of two, the even rows come first. So the pixels that one tap reads for a column of
// the tile are eight consecutive rows of an SmemOperand. Every tap reads the same chunk at another
// offset, and no im2col copy is made.
constexpr int kPhaseRows = PHASE_ROWS, kPhaseSize = PHASE_SIZE, kChunkSize = kStrideY * kPhaseSize;
__device__ constexpr int chunk_offset(int y, int x, int vector = 0) {
  return y % kStrideY * kPhaseSize + (x * kPhaseRows + y / kStrideY) * kChunkVectors + vector;
}

// Two consumer warpgroups alternate (ping-pong): one runs its MMAs while the other runs its
// epilogue. In the third warpgroup, the first warp is the producer, which issues the TMA loads, and
// the other three are the transform warps, which process each loaded chunk in place.
constexpr int kConsumers = 2, kTransformThreads = kWarpgroupSize - kWarpSize;
constexpr int kThreads = (kConsumers + 1) * kWarpgroupSize;

__device__ inline bool is_leader() { return threadIdx.x % kWarpgroupSize == 0; }
__device__ inline unsigned transform_rank() { return threadIdx.x % kWarpgroupSize - kWarpSize; }

struct TileGrid {
  int count;        // tiles in one sample
  Divisor columns;  // tiles in one row
  Divisor blocks;   // thread blocks that share a sample's tiles, for each slice of the groups
  int reverse;
};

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
