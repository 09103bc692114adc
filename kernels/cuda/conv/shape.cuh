// The shape of one convolution, which styleforge/ops/conv_shapes.py works out and defines.
//
// Its result is a grid of cells of 64 numbers, or of several such groups. A cell is most often a
// pixel. A tile of cells is one Product: the weights are its 64 rows, and the cells its columns.
#pragma once

#include "common/divisor.cuh"
#include "common/layout.cuh"
#include "common/wgmma.cuh"

constexpr int kGroup = 64;
constexpr int kTileRows = 8, kTileColumns = 32;  // a column of the tile is an eight of the Product
constexpr int kVector = 8;                       // halves in 16 bytes

constexpr int kChannels = CHANNELS, kOutputs = OUTPUTS;
constexpr int kTapsY = TAPS_Y, kTapsX = TAPS_X, kStrideY = STRIDE_Y, kStrideX = STRIDE_X;
constexpr int kAdvance = ADVANCE;  // columns from one tile to the next
constexpr bool kUp = UP;           // each group is a phase of the upsampled result
constexpr int kGroups = GROUPS, kGroupsAcross = kUp ? kGroups / 2 : kGroups;
constexpr int kHeld = HELD;  // groups whose weights one block holds
constexpr int kSlices = kGroups / kHeld;

// A patch is the input that a tile needs. It passes through a ring in chunks of a few channels.
constexpr int kPatchRows = PATCH_ROWS, kPatchColumns = PATCH_COLUMNS;
constexpr int kVectors = VECTORS;  // of each pixel, in one chunk
constexpr int kWide = kVectors * kVector, kChunks = kChannels / kWide;
constexpr int kRing = RING;

// Where a vector lies in a chunk, before the swizzle: column by column, and with a stride of two,
// the even rows first. So the pixels that one tap meets in a column of the tile are an Operand's
// eight rows. Every tap is the same chunk at another offset, and nothing is unfolded.
constexpr int kPhaseRows = PHASE_ROWS, kPhaseSize = PHASE_SIZE, kChunkSize = kStrideY * kPhaseSize;
__device__ constexpr int place(int y, int x, int vector = 0) {
  return y % kStrideY * kPhaseSize + (x * kPhaseRows + y / kStrideY) * kVectors + vector;
}

// Two warpgroups multiply, so that one can while the other puts its result away. Of the third, one
// warp starts the copies into the ring, and the others finish each chunk where it has landed.
constexpr int kMultipliers = 2, kFinishers = kWarpgroup - kWarp;
constexpr int kThreads = (kMultipliers + 1) * kWarpgroup;

__device__ inline bool leads() { return threadIdx.x % kWarpgroup == 0; }
__device__ inline unsigned finisher() { return threadIdx.x % kWarpgroup - kWarp; }

struct Tiles {
  int count;  // in one sample
  Divisor across;
  Divisor walkers;  // blocks that share them out, for each slice of the groups
  int backwards;
};

struct Chunk {
  int sample;
  Pixel corner;  // the tile's first cell
  int index;

  __device__ int channel() const { return index * kWide; }
};

// What one block does: every so-many-th tile of one sample, for one slice of the groups.
struct Walk {
  Tiles tiles;
  int sample, walker, slice;

  __device__ explicit Walk(Tiles tiles)
      : tiles(tiles),
        sample(blockIdx.x / kSlices / tiles.walkers),
        walker(blockIdx.x / kSlices % tiles.walkers),
        slice(blockIdx.x % kSlices) {}

  __device__ bool reaches(int step) const { return walker + step * tiles.walkers < tiles.count; }

  __device__ Pixel corner(int step) const {
    int tile = walker + step * tiles.walkers;
    if (tiles.backwards) tile = tiles.count - 1 - tile;
    return {tile / tiles.across * kTileRows, tile % tiles.across * kAdvance};
  }

  // The chunks of all its tiles are numbered in the order in which they pass through the ring.
  __device__ bool has_chunk(unsigned serial) const { return reaches(serial / kChunks); }
  __device__ Chunk chunk(unsigned serial) const {
    return {sample, corner(serial / kChunks), int(serial % kChunks)};
  }
};
