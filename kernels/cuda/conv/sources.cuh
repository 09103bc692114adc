// What a convolution reads. A source fills each chunk of a patch in three steps, for one loader:
// `locate` its pixels once for the tile, `fetch` them, and `write` them when the ring has room.
#pragma once

#include "common/activation.cuh"
#include "conv/shape.cuh"
#include "norm/style.cuh"

// A loader has one vector of every so-many-th pixel, so a warp reads along a row of the patch.
constexpr int kPixelsAtOnce = kLoaders / kVectors, kPatchPixels = kPatchRows * kPatchColumns;
constexpr int kItems = (kPatchPixels + kPixelsAtOnce - 1) / kPixelsAtOnce;

__device__ inline unsigned loader() { return threadIdx.x % kLoaders; }
__device__ inline unsigned own_vector() { return loader() % kVectors; }

// visit(item, its pixel in the patch)
template <typename Visit>
__device__ void for_own_pixels(Visit visit) {
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const unsigned index = loader() / kVectors + item * kPixelsAtOnce;
    if (index < kPatchPixels) visit(item, Pixel{int(index / kPatchColumns), int(index % kPatchColumns)});
  }
}

template <typename Value>
__device__ uint4 as_halves(Value value) {
  __half2 pairs[kVector / 2];
#pragma unroll
  for (int i = 0; i < kVector / 2; ++i) pairs[i] = __floats2half2_rn(value(2 * i), value(2 * i + 1));
  uint4 bits;
  memcpy(&bits, pairs, sizeof(bits));
  return bits;
}

// The input's size, and the border that the convolution imagines around it.
struct Extent {
  int height, width;
  int columns;  // stored in a row, which may end in a spare one
  int pad;

  // Reflecting an upsampled map by a pixel is repeating the small map's edge.
  __device__ Pixel folded(Pixel p) const { return {fold(p.y, height, !kUp), fold(p.x, width, !kUp)}; }
  __device__ unsigned slot(Pixel p) const { return p.y * columns + p.x; }
  __device__ size_t start(int sample) const { return size_t(sample) * height * columns; }
};

// A norm as one multiply-add. The sum cancels if the mean dwarfs the spread, but loses far less
// than the map did when it was rounded to halves.
struct Coefficients {
  alignas(16) float scale[kChannels], shift[kChannels];
};

// Reads   x, skip  (samples, height, columns, kChannels)
//         moments  (samples, kChannels / group)
// Gives   activation(normalised x) + skip; or x itself, unless kNormalises
// Writes  kept     like x: what it gives, if kKeeps, to be a later convolution's skip
template <bool kNormalises, typename Activation, bool kAddsSkip, bool kKeeps>
struct FromMap {
  Extent extent;
  const __half *x, *skip;
  __half* kept;
  const Moments<float>* moments;
  Divisor group;
  Style<float, float> style;

  struct Places {
    Array<unsigned, kItems> slots;
    unsigned in_tile;  // a bit for each item that is not in the halo
  };
  struct Fetched {
    Array<Vector<__half, kVector>, kItems> x, skip;
  };

  __device__ void prepare(Coefficients& table, int sample, int c) const {
    if (!kNormalises || c >= kChannels) return;
    const auto norm = style.affine(sample, c, moments[sample * (kChannels / group) + c / group]);
#if HALF
    __half* t = (__half*)&table; const __half m = norm.mean;
    t[c] = m; t[kChannels + c] = norm.scale; t[2 * kChannels + c] = norm.shift + (float(m) - norm.mean) * norm.scale;
    return;
#endif
    table.scale[c] = norm.scale;
    table.shift[c] = norm.shift - norm.mean * norm.scale;
  }

  // The loaders' registers cannot hold enough to cover the latency of HBM, but do that of L2.
  __device__ void announce(const Walk& walk, Pixel corner) const {
    const Pixel first = origin(corner);
    const int y = first.y + loader(), left = max(first.x, 0);
    const int pixels = min(first.x + kPatchColumns, extent.width) - left;
    if (loader() >= kPatchRows || y < 0 || y >= extent.height || y % kSlices != walk.slice) return;
    const size_t offset = (extent.start(walk.sample) + extent.slot({y, left})) * kChannels;
    bring_to_l2(x + offset, pixels * kChannels * sizeof(__half));
    if constexpr (kAddsSkip) bring_to_l2(skip + offset, pixels * kChannels * sizeof(__half));
  }

  __device__ Places locate(Pixel corner) const {
    const Pixel first = origin(corner);
    const unsigned rows = min(kTileRows, extent.height - corner.y);
    const unsigned columns = min(kTileColumns, extent.width - corner.x);
    Places places{};
    for_own_pixels([&](int item, Pixel p) {
      places.slots[item] = extent.slot(extent.folded({first.y + p.y, first.x + p.x}));
      places.in_tile |= (p.y - kTapsY / 2 < rows && p.x - kTapsX / 2 < columns) << item;
    });
    return places;
  }

  __device__ Fetched fetch(const Walk& walk, const Places& places, int chunk) const {
    const auto in = own(x, walk, chunk), added = own(skip, walk, chunk);
    Fetched fetched;
    for_own_pixels([&](int item, Pixel) {
      fetched.x[item] = load_once<kVector>(in[places.slots[item]]);
      if constexpr (kAddsSkip) fetched.skip[item] = load_once<kVector>(added[places.slots[item]]);
    });
    return fetched;
  }

  __device__ void write(const Walk& walk, const Places& places, int chunk, const Fetched& fetched,
                        const Coefficients& table, uint4* patch) const {
    using Own = Array<float4, kVector / 4>;
    Array<float, kVector> scale, shift;
    const Own scales = *reinterpret_cast<const Own*>(table.scale + channel(chunk));
    const Own shifts = *reinterpret_cast<const Own*>(table.shift + channel(chunk));
    memcpy(&scale, &scales, sizeof(scale));
    memcpy(&shift, &shifts, sizeof(shift));
    const unsigned keeps = kKeeps && chunk % kSlices == walk.slice ? places.in_tile : 0;

#if HALF
    __half2 co[3][4];
    for (int k = 0; k < 3; ++k) { const uint4 b = *(const uint4*)((const __half*)&table + k * kChannels + channel(chunk)); memcpy(co[k], &b, 16); }
#endif
    for_own_pixels([&](int item, Pixel p) {
#if HALF
      __half2 v[4], s[4]; memcpy(v, &fetched.x[item].bits, 16); memcpy(s, &fetched.skip[item].bits, 16);
      for (int k = 0; k < 4; ++k) v[k] = kAddsSkip ? __hfma2(v[k] - co[0][k], co[1][k], co[2][k]) + s[k] : __hfma2_relu(v[k] - co[0][k], co[1][k], co[2][k]);
      uint4 given; memcpy(&given, v, 16);
#else
      const uint4 given = !kNormalises ? fetched.x[item].bits : as_halves([&](int i) {
        const float value = Activation::of(fetched.x[item][i] * scale[i] + shift[i]);
        return kAddsSkip ? value + fetched.skip[item][i] : value;
      });
#endif
      patch[place(p.y, p.x, own_vector())] = given;
      if (keeps >> item & 1) store_whole(own(kept, walk, chunk)[places.slots[item]], given);
    });
  }

 private:
  __device__ Pixel origin(Pixel corner) const {
    return {corner.y * kStrideY - extent.pad, corner.x * kStrideX - extent.pad};
  }
  __device__ static int channel(int chunk) { return (chunk * kVectors + own_vector()) * kVector; }
  template <typename T>
  __device__ Sample<T> own(T* batch, const Walk& walk, int chunk) const {
    return {batch + extent.start(walk.sample) * kChannels + channel(chunk), kChannels};
  }
};

// Reads  pixels  (samples, height, width, 3)
//        grain   (3, side, side), tiled over the picture
// Gives  pixels + grain − centre, two to a vector, each with a zero for a fourth channel
struct FromPixels {
  Extent extent;
  const unsigned char* pixels;
  const __half* grain;
  Divisor side;
  float centre;

  __device__ void prepare(Coefficients&, int, int) const {}
  __device__ void announce(const Walk&, Pixel) const {}
  __device__ Pixel locate(Pixel corner) const { return {corner.y - extent.pad, 2 * corner.x - extent.pad}; }

  __device__ Array<uint4, kItems> fetch(const Walk& walk, Pixel first, int) const {
    const Sample<const unsigned char> photo{pixels + extent.start(walk.sample) * kRgb, kRgb};
    Array<uint4, kItems> fetched;
    for_own_pixels([&](int item, Pixel pair) {
      fetched[item] = as_halves([&](int i) {
        const Pixel p = extent.folded({first.y + pair.y, first.x + 2 * pair.x + i / 4});
        const int c = i % 4;
        if (c == kRgb) return 0.f;
        const float noise = grain[(c * side + p.y % side) * side + p.x % side];
        return photo[extent.slot(p)][c] + noise - centre;
      });
    });
    return fetched;
  }

  __device__ void write(const Walk&, Pixel, int, const Array<uint4, kItems>& fetched,
                        const Coefficients&, uint4* patch) const {
    for_own_pixels([&](int item, Pixel p) { patch[place(p.y, p.x, 0)] = fetched[item]; });
  }
};
