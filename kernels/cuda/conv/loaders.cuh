// The parts of the input loaders that the architectures share. A loader fills a pipeline stage with
// one chunk of a patch. Each architecture has a MapLoader of its own, for feature maps.
#pragma once

#include "conv/shape.cuh"
#include "norm/deferred.cuh"

constexpr bool kReadsPixels = kChannels == kVectorSize;
constexpr int kPairs = kVectorSize / 2;

// The norm's coefficients for one vector of channels.
struct alignas(16) VectorAffine {
  HalfAffine pairs[kPairs];

  // Returns activation(normalised x), plus `skip` if kAddsSkip.
  template <typename Activation, bool kAddsSkip>
  __device__ uint4 apply(uint4 x, uint4 skip) const {
    __half2 z[kPairs], residual[kPairs];
    memcpy(z, &x, sizeof(x));
    memcpy(residual, &skip, sizeof(skip));
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      z[i] = pairs[i](Activation{}, z[i]);
      if constexpr (kAddsSkip) z[i] += residual[i];
    }
    memcpy(&x, z, sizeof(x));
    return x;
  }
};

struct Coefficients {
  VectorAffine vectors[kChannels / kVectorSize];

  // The first threads of a block take a channel each.
  __device__ void init(const DeferredNorm& norm, int sample) {
    const int c = threadIdx.x;
    if (c < kChannels)
      vectors[c / kVectorSize].pairs[c / 2 % kPairs].set(c % 2, norm.affine(sample, c));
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
  static_assert(!kReadsPixels || 2 * kPatchColumns <= kTransformThreads);
  struct Item {
    unsigned red, green, blue;
    uint2 noise;
  };
  using Fetched = Array<Item, kReadsPixels ? kPatchRows : 1>;

  __device__ void init_coefficients(Coefficients&, int) const {}

  __device__ Fetched load_registers(const Chunk& chunk) const {
    const int x = border_index(2 * chunk.origin.x + transform_rank() - PAD, width, true);
    const unsigned char* column = pixels + (size_t(chunk.sample) * height * width + x) * kRgb;
    // Each lane works out one row for its whole warp.
    const int y = border_index(chunk.origin.y + threadIdx.x % kWarpSize - PAD, height, true);
    const int grain_y = y % side;
    Fetched items;
#pragma unroll
    for (int row = 0; row < sizeof(items) / sizeof(Item); ++row) {
      const auto* pixel = strided(column, __shfl_sync(~0u, y, row), width * kRgb);
      const auto* noise =
          strided(grain + x % side, __shfl_sync(~0u, grain_y, row), side * sizeof(uint2));
      items[row] = {pixel[0], pixel[1], pixel[2], *noise};
    }
    return items;
  }

  __device__ void transform(const Fetched& items, uint4* stage) const {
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
