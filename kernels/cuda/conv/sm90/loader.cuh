// Hopper's loader of feature maps. A chunk is loaded by TMA, the transform warps apply the norm and
// the padding, and a consumer may `save` the result to global memory.
#pragma once

#include "common/wgmma.cuh"
#include "conv/loaders.cuh"

constexpr int kPhaseRows = COLUMN_PITCH / ROW_PITCH;

// Reads   x        as (channels, rows, columns, 1, samples), fastest first
//         skip     (samples, kChunks, width + 2, height + 2, kChunkChannels), if kAddsSkip. This is
//                  the layout of a stage, so that a warp's load touches half as many L1 lines.
// Yields  activation(normalised x) + skip, padded by reflection; or, without kNormalises, x itself,
//         which must have its border already
// Writes  saved    laid out like skip, if kSaves: what it yields, as a later convolution's skip
template <bool kNormalises, typename Activation, bool kAddsSkip, bool kSaves>
struct MapLoader {
  TensorMap x, saved;
  const __half* skip;
  DeferredNorm norm;
  int height, width;

  static constexpr bool kSavesChunks = kSaves;
  static constexpr int kPad = kNormalises ? PAD : 0;
  // A transform thread takes every kTransformThreads-th vector (item) of a chunk, so its channels
  // are always the same.
  static constexpr int kItems = (kChunkSize + kTransformThreads - 1) / kTransformThreads;
  static constexpr int kInFlight = 6;  // items loaded at once, enough to hide shared memory latency
  using Offsets = Array<unsigned, kAddsSkip ? kItems : 1>;
  using Fetched = Array<Vector<__half, kVectorSize>, kAddsSkip ? kItems : 1>;

  __device__ void init_coefficients(Coefficients& coeffs, int sample) const {
    if constexpr (kNormalises) coeffs.init(norm, sample);
  }

  __device__ void issue_load(const Chunk& chunk, uint4* stage, Mbarrier& full) const {
    const Pixel first = patch_origin(chunk);
    full.arrive_expect_tx(kStrideY * kPatchColumns * kPhaseRows * kChunkVectors * sizeof(uint4));
    for (int phase = 0; phase < kStrideY; ++phase)
      x.tma_load(stage + chunk_offset(phase, 0), chunk.channel(), first.y + phase, first.x, 0,
                 chunk.sample, full);
  }

  // Returns where each of a thread's items lies in the skip, from the patch's first pixel on. The
  // shuffle changes nothing, but stops the compiler from working these out again for every chunk.
  __device__ Offsets offsets() const {
    Offsets offsets{};
#pragma unroll
    for (int item = 0; item < kItems * kAddsSkip; ++item) {
      const unsigned pixel = (transform_rank() + item * kTransformThreads) / kChunkVectors;
      const unsigned offset = pixel / kPhaseRows * (height + 2) + pixel % kPhaseRows;
      offsets[item] = __shfl_xor_sync(~0u, has_item(item) ? offset : 0, 0);
    }
    return offsets;
  }

  // Below the map, this loads an arbitrary pixel of the plane, which no valid output depends on.
  __device__ Fetched load_registers(const Chunk& chunk, const Offsets& offsets) const {
    Fetched skips{};
    if constexpr (kAddsSkip) {
      const unsigned rows = height + 2, slots = rows * (width + 2);
      const unsigned first = chunk.origin.x * rows + chunk.origin.y;
      const size_t plane = size_t(chunk.sample) * kChunks + chunk.index;
      const __half* in =
          skip + (plane * slots + first) * kChunkChannels + thread_channel(chunk) % kChunkChannels;
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
        const unsigned offset = min(offsets[item], slots - first - 1);
        skips[item] = load_no_allocate<kVectorSize>(strided(in, offset, 2 * kChunkChannels));
      }
    }
    return skips;
  }

  __device__ void transform(const Chunk& chunk, const Fetched& skips, const Coefficients& coeffs,
                            uint4* stage) const {
    if constexpr (kNormalises) {
      normalise(chunk, skips, coeffs, stage + transform_rank());
      reflect(patch_origin(chunk), stage);
    }
  }

  // Neighbouring patches overlap, and write the same values there.
  __device__ void save(const Chunk& chunk, const uint4* stage) const {
    saved.tma_store(stage, 0, chunk.origin.y, chunk.origin.x, chunk.index, chunk.sample);
  }

 private:
  __device__ static Pixel patch_origin(const Chunk& chunk) {
    return {chunk.origin.y * kStrideY - kPad, chunk.origin.x * kStrideX - kPad};
  }
  __device__ static int thread_channel(const Chunk& chunk) {
    return chunk.channel() +
           swizzled<kChunkVectors>(transform_rank()) % kChunkVectors * kVectorSize;
  }
  __device__ static bool has_item(int item) {
    return item + 1 < kItems ||
           item + 1 == kItems && transform_rank() + item * kTransformThreads < kChunkSize;
  }

  __device__ static void normalise(const Chunk& chunk, const Fetched& skips,
                                   const Coefficients& coeffs, uint4* data) {
    const VectorAffine affine = coeffs.vectors[thread_channel(chunk) / kVectorSize];
    const auto result = [&](uint4 raw, int item) {
      return affine.apply<Activation, kAddsSkip>(raw, skips[kAddsSkip ? item : 0].bits);
    };
#pragma unroll
    for (int first = 0; first < kItems; first += kInFlight) {
      uint4 raw[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        if (has_item(first + i)) raw[i] = data[(first + i) * kTransformThreads];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        if (has_item(first + i)) data[(first + i) * kTransformThreads] = result(raw[i], first + i);
    }
  }

  // Fills the padding from within the patch. `along` runs over a border row, then down a column.
  // Reflection padding of an upsampled map by one pixel is replication padding of the small map.
  __device__ void reflect(Pixel first, uint4* stage) const {
    const Pixel end{first.y + kPatchRows, first.x + kPatchColumns};
    if (min(first.y, first.x) >= 0 && end.y <= height && end.x <= width) return;
    warpgroup_sync();
    constexpr unsigned kEdgeLength = kPatchColumns + kPatchRows;
    const auto at = [&](Pixel p) -> uint4& {
      return stage[swizzled<kChunkVectors>(
          chunk_offset(p.y - first.y, p.x - first.x, transform_rank() % kChunkVectors))];
    };
    const auto in_patch = [&](Pixel p) {
      return p.y >= first.y && p.y < end.y && p.x >= first.x && p.x < end.x;
    };
#pragma unroll 1
    for (unsigned i = transform_rank() / kChunkVectors; i < 2 * kPad * kEdgeLength;
         i += kTransformThreads / kChunkVectors) {
      const int along = i % kEdgeLength, depth = int(i / kEdgeLength) - kPad;
      const bool horizontal = along < kPatchColumns;
      const int outside = depth < 0 ? depth : depth + (horizontal ? height : width);
      const Pixel p = horizontal ? Pixel{outside, first.x + along}
                                 : Pixel{first.y + along - kPatchColumns, outside};
      const Pixel from{border_index(p.y, height, !kUpsample), border_index(p.x, width, !kUpsample)};
      if (in_patch(p) && in_patch(from) && (horizontal || from.y == p.y)) at(p) = at(from);
    }
  }
};
