// The convolution's input loaders. For each chunk of a patch, the producer calls `issue_load` to
// fill a pipeline stage. The transform warps call `load_registers` for any other inputs, and then
// `transform` on the stage, in place. A consumer may `save` the result to global memory.
#pragma once

#include "common/activation.cuh"
#include "conv/shape.cuh"
#include "norm/affine.cuh"

constexpr int kPairs = kVectorSize / 2;

struct alignas(16) HalfVector {
  __half2 pairs[kPairs];
};

struct Coefficients {
  alignas(16) __half mean[kChannels], scale[kChannels], shift[kChannels];
};

// Returns activation(x × scale + shift). It uses half2 because the transform warps have few
// instructions to spare.
template <typename Activation>
__device__ __half2 activate(Activation, __half2 x, __half2 scale, __half2 shift) {
  const float2 z = __half22float2(__hfma2(x, scale, shift));
  return __floats2half2_rn(Activation::forward(z.x), Activation::forward(z.y));
}
__device__ inline __half2 activate(Identity, __half2 x, __half2 scale, __half2 shift) {
  return __hfma2(x, scale, shift);
}
__device__ inline __half2 activate(Relu, __half2 x, __half2 scale, __half2 shift) {
  return __hfma2_relu(x, scale, shift);
}

// Reads   x        as (channels, rows, columns, 1, samples), fastest first
//         moments  (samples, kChannels / group_size)
//         skip     (samples, kChunks, width + 2, height + 2, kChunkChannels), if kAddsSkip. This is
//                  the layout of a stage, so that a warp's load touches half as many L1 lines.
// Yields  activation(normalised x) + skip, padded by reflection; or, without kNormalises, x itself,
//         which must have its border already
// Writes  saved    laid out like skip, if kSaves: what it yields, as a later convolution's skip
template <bool kNormalises, typename Activation, bool kAddsSkip, bool kSaves>
struct MapLoader {
  TensorMap x, saved;
  const __half* skip;
  const Moments<float>* moments;
  Divisor group_size;
  AffineParams<float, float> params;
  int height, width;

  static constexpr bool kSavesChunks = kSaves;
  static constexpr int kPad = kNormalises ? PAD : 0;
  // A transform thread takes every kTransformThreads-th vector (item) of a chunk, so its channels
  // are always the same.
  static constexpr int kItems = (kChunkSize + kTransformThreads - 1) / kTransformThreads;
  static constexpr int kInFlight = 8;  // items loaded at once, enough to hide shared memory latency
  using Fetched = Array<Vector<__half, kVectorSize>, kAddsSkip ? kItems : 1>;

  __device__ void prefetch_descriptor() const { x.prefetch_descriptor(); }

  __device__ void init_coefficients(Coefficients& coeffs, int sample, int c) const {
    if (!kNormalises || c >= kChannels) return;
    constexpr float kHalfMax = 65504;
    const auto norm =
        params.affine(sample, c, moments[sample * (kChannels / group_size) + c / group_size]);
    const __half mean = norm.mean;
    coeffs.mean[c] = mean;
    coeffs.scale[c] = clamp_abs(kHalfMax, norm.scale);
    coeffs.shift[c] = norm(mean);
  }

  __device__ void issue_load(const Chunk& chunk, uint4* stage, Mbarrier& full) const {
    const Pixel first = patch_origin(chunk);
    full.arrive_expect_tx(kStrideY * kPatchColumns * kPhaseRows * kChunkVectors * sizeof(uint4));
    for (int phase = 0; phase < kStrideY; ++phase)
      x.tma_load(stage + chunk_offset(phase, 0), chunk.channel(), first.y + phase, first.x, 0,
                 chunk.sample, full);
  }

  // Outside the map, this loads an arbitrary pixel of the plane, which no valid output depends on.
  __device__ Fetched load_registers(const Chunk& chunk) const {
    Fetched skips{};
    if constexpr (kAddsSkip) {
      const unsigned rows = height + 2, slots = rows * (width + 2);
      const size_t plane = size_t(chunk.sample) * kChunks + chunk.index;
      const SampleView<const __half> in{
          skip + plane * slots * kChunkChannels + thread_channel(chunk) % kChunkChannels,
          kChunkChannels};
      const unsigned first = chunk.origin.x * rows + chunk.origin.y;
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
        const unsigned pixel = (transform_rank() + item * kTransformThreads) / kChunkVectors;
        const unsigned offset = pixel / kPhaseRows * rows + pixel % kPhaseRows;
        if (has_item(item))
          skips[item] = load_no_allocate<kVectorSize>(in[min(first + offset, slots - 1)]);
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
    const auto load_vector = [&](const __half* values) {
      return *reinterpret_cast<const HalfVector*>(values + thread_channel(chunk));
    };
    const HalfVector mean = load_vector(coeffs.mean), scale = load_vector(coeffs.scale),
                     shift = load_vector(coeffs.shift);
    const auto result = [&](uint4 bits, int item) {
      HalfVector z, residual;
      memcpy(&z, &bits, sizeof(z));
      if constexpr (kAddsSkip) memcpy(&residual, &skips[item], sizeof(residual));
#pragma unroll
      for (int i = 0; i < kPairs; ++i) {
        z.pairs[i] =
            activate(Activation{}, z.pairs[i] - mean.pairs[i], scale.pairs[i], shift.pairs[i]);
        if constexpr (kAddsSkip) z.pairs[i] += residual.pairs[i];
      }
      memcpy(&bits, &z, sizeof(z));
      return bits;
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
    warpgroup_sync<kTransformThreads>();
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

// Reads   pixels  (samples, height, width, 3)
//         grain   (side, side, 4), tiled over the picture, with zeros in the fourth channel
// Yields  pixels + grain − centre, padded by reflection; a vector holds two four-channel pixels
struct PixelLoader {
  const unsigned char* pixels;
  const uint2* grain;
  Divisor side;
  float centre;
  int height, width;

  static constexpr bool kSavesChunks = false;
  // A transform thread takes one pixel in every row of the patch.
  static_assert(kChannels > kVectorSize || 2 * kPatchColumns <= kTransformThreads);
  struct Item {
    unsigned red, green, blue;
    uint2 noise;
  };
  using Fetched = Array<Item, kChannels == kVectorSize ? kPatchRows : 1>;

  __device__ void prefetch_descriptor() const {}
  __device__ void init_coefficients(Coefficients&, int, int) const {}
  __device__ void issue_load(const Chunk&, uint4*, Mbarrier& full) const {
    full.arrive_expect_tx(0);
  }
  __device__ void save(const Chunk&, const uint4*) const {}

  __device__ Fetched load_registers(const Chunk& chunk) const {
    const int x = border_index(2 * chunk.origin.x + transform_rank() - PAD, width, true);
    const SampleView<const unsigned char> column{
        pixels + (size_t(chunk.sample) * height * width + x) * kRgb, unsigned(width) * kRgb};
    Fetched items;
#pragma unroll
    for (int row = 0; row < sizeof(items) / sizeof(Item); ++row) {
      const int y = border_index(chunk.origin.y + row - PAD, height, true);
      items[row] = {column[y][0], column[y][1], column[y][2], grain[y % side * side + x % side]};
    }
    return items;
  }

  __device__ void transform(const Chunk&, const Fetched& items, const Coefficients&,
                            uint4* stage) const {
    if (transform_rank() >= 2 * kPatchColumns) return;
    // Adding a byte to the bits of the half 1024 gives the half 1024 + byte, with no conversion.
    constexpr unsigned k1024 = 0x64006400;
    const __half2 offsets[2] = {__float2half2_rn(1024 + centre),
                                __floats2half2_rn(1024 + centre, 1024)};
#pragma unroll
    for (int row = 0; row < sizeof(items) / sizeof(Item); ++row) {
      const auto [red, green, blue, noise] = items[row];
      uint2 bits{k1024 + red + (green << 16), k1024 + blue};
      __half2 values[2], noises[2];
      memcpy(values, &bits, sizeof(bits));
      memcpy(noises, &noise, sizeof(noise));
      for (int i : {0, 1}) values[i] = values[i] - offsets[i] + noises[i];
      memcpy(&bits, values, sizeof(bits));
      reinterpret_cast<uint2*>(
          stage + chunk_offset(row, transform_rank() / 2))[transform_rank() % 2] = bits;
    }
  }
};
