// What a convolution reads. For each chunk of a patch a source can `start` a copy into the ring,
// `fetch` more into registers, `finish` the chunk in place, and `keep` it in global memory.
#pragma once

#include "common/activation.cuh"
#include "conv/shape.cuh"
#include "norm/style.cuh"

constexpr int kPairs = kVector / 2;

struct alignas(16) Halves {
  __half2 pairs[kPairs];
};

struct Coefficients {
  alignas(16) __half mean[kChannels], scale[kChannels], shift[kChannels];
};

// activation(x × scale + shift). In halves, since a finisher has few instructions to spend.
template <typename Activation>
__device__ __half2 activate(Activation, __half2 x, __half2 scale, __half2 shift) {
  const float2 z = __half22float2(__hfma2(x, scale, shift));
  return __floats2half2_rn(Activation::of(z.x), Activation::of(z.y));
}
__device__ inline __half2 activate(Identity, __half2 x, __half2 scale, __half2 shift) {
  return __hfma2(x, scale, shift);
}
__device__ inline __half2 activate(Relu, __half2 x, __half2 scale, __half2 shift) {
  return __hfma2_relu(x, scale, shift);
}

// Reads   x        as (channels, rows, columns, 1, samples), fastest first
//         moments  (samples, kChannels / group)
//         skip     (samples, kChunks, width + 2, height + 2, kWide), if kAddsSkip: in the order of
//                  the ring, so that a warp's load takes half as many lines of L1
// Gives   activation(normalised x) + skip, reflected; or x itself, unless kNormalises, in which
//         case it has its border already
// Writes  kept     like skip: what it gives, if kKeeps, to be a later convolution's skip
template <bool kNormalises, typename Activation, bool kAddsSkip, bool kKeeps>
struct FromMap {
  TensorMap x, kept;
  const __half* skip;
  const Moments<float>* moments;
  Divisor group;
  Style<float, float> style;
  int height, width;

  static constexpr bool kKeepsChunks = kKeeps;
  static constexpr int kPad = kNormalises ? PAD : 0;
  // A finisher has every so-many-th vector of a chunk, and so always the same channels.
  static constexpr int kItems = (kChunkSize + kFinishers - 1) / kFinishers;
  static constexpr int kInRegisters = 8;  // items, which is enough to cover shared memory's latency
  using Fetched = Array<Vector<__half, kVector>, kAddsSkip ? kItems : 1>;

  __device__ void prefetch() const { x.prefetch(); }

  __device__ void prepare(Coefficients& table, int sample, int c) const {
    if (!kNormalises || c >= kChannels) return;
    constexpr float kLargestHalf = 65504;
    const auto norm = style.affine(sample, c, moments[sample * (kChannels / group) + c / group]);
    const __half mean = norm.mean;
    table.mean[c] = mean;
    table.scale[c] = within(kLargestHalf, norm.scale);
    table.shift[c] = norm(mean);
  }

  __device__ void start(const Chunk& chunk, uint4* slot, Barrier& landed) const {
    const Pixel first = origin(chunk);
    landed.expect(kStrideY * kPatchColumns * kPhaseRows * kVectors * sizeof(uint4));
    for (int phase = 0; phase < kStrideY; ++phase)
      x.copy_in(slot + place(phase, 0), chunk.channel(), first.y + phase, first.x, 0, chunk.sample,
                landed);
  }

  // Outside the map this gets any pixel of the plane. No sum that counts will meet it.
  __device__ Fetched fetch(const Chunk& chunk) const {
    Fetched skips{};
    if constexpr (kAddsSkip) {
      const unsigned rows = height + 2, slots = rows * (width + 2);
      const size_t plane = size_t(chunk.sample) * kChunks + chunk.index;
      const Sample<const __half> in{skip + plane * slots * kWide + own_channel(chunk) % kWide,
                                    kWide};
      const unsigned first = chunk.corner.x * rows + chunk.corner.y;
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
        const unsigned pixel = (finisher() + item * kFinishers) / kVectors;
        const unsigned offset = pixel / kPhaseRows * rows + pixel % kPhaseRows;
        if (has(item)) skips[item] = load_once<kVector>(in[min(first + offset, slots - 1)]);
      }
    }
    return skips;
  }

  __device__ void finish(const Chunk& chunk, const Fetched& skips, const Coefficients& table,
                         uint4* slot) const {
    if constexpr (kNormalises) {
      normalise(chunk, skips, table, slot + finisher());
      reflect(origin(chunk), slot);
    }
  }

  // Neighbouring patches overlap, and write the same values there.
  __device__ void keep(const Chunk& chunk, const uint4* slot) const {
    kept.copy_out(slot, 0, chunk.corner.y, chunk.corner.x, chunk.index, chunk.sample);
  }

 private:
  __device__ static Pixel origin(const Chunk& chunk) {
    return {chunk.corner.y * kStrideY - kPad, chunk.corner.x * kStrideX - kPad};
  }
  __device__ static int own_channel(const Chunk& chunk) {
    return chunk.channel() + swizzled<kVectors>(finisher()) % kVectors * kVector;
  }
  __device__ static bool has(int item) {
    return item + 1 < kItems || item + 1 == kItems && finisher() + item * kFinishers < kChunkSize;
  }

  __device__ static void normalise(const Chunk& chunk, const Fetched& skips,
                                   const Coefficients& table, uint4* own) {
    const auto of = [&](const __half* all) {
      return *reinterpret_cast<const Halves*>(all + own_channel(chunk));
    };
    const Halves mean = of(table.mean), scale = of(table.scale), shift = of(table.shift);
    const auto result = [&](uint4 bits, int item) {
      Halves z, added;
      memcpy(&z, &bits, sizeof(z));
      if constexpr (kAddsSkip) memcpy(&added, &skips[item], sizeof(added));
#pragma unroll
      for (int i = 0; i < kPairs; ++i) {
        z.pairs[i] =
            activate(Activation{}, z.pairs[i] - mean.pairs[i], scale.pairs[i], shift.pairs[i]);
        if constexpr (kAddsSkip) z.pairs[i] += added.pairs[i];
      }
      memcpy(&bits, &z, sizeof(z));
      return bits;
    };
#pragma unroll
    for (int first = 0; first < kItems; first += kInRegisters) {
      uint4 raw[kInRegisters];
#pragma unroll
      for (int i = 0; i < kInRegisters; ++i)
        if (has(first + i)) raw[i] = own[(first + i) * kFinishers];
#pragma unroll
      for (int i = 0; i < kInRegisters; ++i)
        if (has(first + i)) own[(first + i) * kFinishers] = result(raw[i], first + i);
    }
  }

  // Fills the border from within the patch: `along` runs over a row of it, and then down a side.
  // Reflecting an upsampled map by a pixel is repeating the small map's edge.
  __device__ void reflect(Pixel first, uint4* slot) const {
    const Pixel end{first.y + kPatchRows, first.x + kPatchColumns};
    if (min(first.y, first.x) >= 0 && end.y <= height && end.x <= width) return;
    sync_in_warpgroup<kFinishers>();
    constexpr unsigned kAround = kPatchColumns + kPatchRows;
    const auto at = [&](Pixel p) -> uint4& {
      return slot[swizzled<kVectors>(place(p.y - first.y, p.x - first.x, finisher() % kVectors))];
    };
    const auto in_patch = [&](Pixel p) {
      return p.y >= first.y && p.y < end.y && p.x >= first.x && p.x < end.x;
    };
#pragma unroll 1
    for (unsigned i = finisher() / kVectors; i < 2 * kPad * kAround; i += kFinishers / kVectors) {
      const int along = i % kAround, depth = int(i / kAround) - kPad;
      const bool across = along < kPatchColumns;
      const int outside = depth < 0 ? depth : depth + (across ? height : width);
      const Pixel p = across ? Pixel{outside, first.x + along}
                             : Pixel{first.y + along - kPatchColumns, outside};
      const Pixel from{fold(p.y, height, !kUp), fold(p.x, width, !kUp)};
      if (in_patch(p) && in_patch(from) && (across || from.y == p.y)) at(p) = at(from);
    }
  }
};

// Reads  pixels  (samples, height, width, 3)
//        grain   (side, side, 4), tiled over the picture, with zeros for a fourth channel
// Gives  pixels + grain − centre, reflected: two to a vector, each with that fourth channel
struct FromPixels {
  const unsigned char* pixels;
  const uint2* grain;
  Divisor side;
  float centre;
  int height, width;

  static constexpr bool kKeepsChunks = false;
  // A finisher has one pixel in every row of the patch.
  static_assert(kChannels > kVector || 2 * kPatchColumns <= kFinishers);
  struct Item {
    unsigned red, green, blue;
    uint2 noise;
  };
  using Fetched = Array<Item, kChannels == kVector ? kPatchRows : 1>;

  __device__ void prefetch() const {}
  __device__ void prepare(Coefficients&, int, int) const {}
  __device__ void start(const Chunk&, uint4*, Barrier& landed) const { landed.expect(0); }
  __device__ void keep(const Chunk&, const uint4*) const {}

  __device__ Fetched fetch(const Chunk& chunk) const {
    const int x = fold(2 * chunk.corner.x + finisher() - PAD, width, true);
    const Sample<const unsigned char> column{
        pixels + (size_t(chunk.sample) * height * width + x) * kRgb, unsigned(width) * kRgb};
    Fetched items;
#pragma unroll
    for (int row = 0; row < sizeof(items) / sizeof(Item); ++row) {
      const int y = fold(chunk.corner.y + row - PAD, height, true);
      items[row] = {column[y][0], column[y][1], column[y][2], grain[y % side * side + x % side]};
    }
    return items;
  }

  __device__ void finish(const Chunk&, const Fetched& items, const Coefficients&,
                         uint4* slot) const {
    if (finisher() >= 2 * kPatchColumns) return;
    // The half whose bits are those of 1024 with a byte added is 1024 plus that byte.
    constexpr unsigned k1024 = 0x64006400;
    const __half2 offsets[2] = {__float2half2_rn(1024 + centre),
                                __floats2half2_rn(1024 + centre, 1024)};
#pragma unroll
    for (int row = 0; row < sizeof(items) / sizeof(Item); ++row) {
      const auto [red, green, blue, noise] = items[row];
      uint2 bits{k1024 + red + (green << 16), k1024 + blue};
      __half2 levels[2], noises[2];
      memcpy(levels, &bits, sizeof(bits));
      memcpy(noises, &noise, sizeof(noise));
      for (int i : {0, 1}) levels[i] = levels[i] - offsets[i] + noises[i];
      memcpy(&bits, levels, sizeof(bits));
      reinterpret_cast<uint2*>(slot + place(row, finisher() / 2))[finisher() % 2] = bits;
    }
  }
};
