// The memory layout of a feature map. styleforge/engine/ir/layout.py is the host's side of this.
//
// A map is padded by a border of `pad` pixels and cut into square blocks of side kBlock
// (space-to-depth). Blocks are stored row by row, and so are the pixels inside a block; a pixel's
// channels are adjacent. A pixel's index in that order is its slot. Plain channels-last is the case
// of 1×1 blocks and no border.
//
// Slots are numbered within one sample and fit 30 bits. Offsets in elements do not, and are size_t.
#pragma once

#include "common/divisor.cuh"

constexpr int kRgb = 3;

__device__ inline unsigned char to_uint8(float value) {
  return min(max(__float2int_rn(value), 0), 255);
}

struct Pixel {
  int y, x;
};

// Maps a coordinate i of the border into 0 to side − 1, by reflection or replication padding.
__device__ inline int border_index(int i, int side, bool reflects) {
  const int last = side - 1;
  if (reflects) i = last - abs(last - abs(i));
  return min(max(i, 0), last);
}

template <typename T>
struct SampleView {
  T* data;
  unsigned channels;

  __device__ T* operator[](unsigned slot) const { return data + size_t(slot) * channels; }
};

template <unsigned kBlock>
struct Layout {
  int height, width;  // of the map, without its border
  int pad;
  int reflects;  // reflection padding if set, and otherwise replication padding
  int slots;
  Divisor columns;  // in blocks, with the border

  // The result may lie outside the map: in the border, or in the unused part of a last block.
  __device__ Pixel pixel(unsigned slot) const {
    const unsigned block = slot / (kBlock * kBlock);
    const unsigned row = block / columns, column = block % columns;
    return {int(row * kBlock + slot / kBlock % kBlock) - pad,
            int(column * kBlock + slot % kBlock) - pad};
  }

  __device__ unsigned slot(Pixel p) const {
    const unsigned y = p.y + pad, x = p.x + pad;
    const unsigned block = y / kBlock * columns + x / kBlock;
    return (block * kBlock + y % kBlock) * kBlock + x % kBlock;
  }

  __device__ bool contains(Pixel p) const {
    return unsigned(p.y) < unsigned(height) && unsigned(p.x) < unsigned(width);
  }

  // Returns the pixel of the map whose value a slot holds. Unused slots get one too: a convolution
  // gives them zero weight, but zero times an uninitialised NaN would still spoil its sum.
  __device__ Pixel source(unsigned slot) const {
    const Pixel p = pixel(slot);
    return {border_index(p.y, height, reflects), border_index(p.x, width, reflects)};
  }

  // Returns a view of sample n of a batch in this layout, starting at `channel`.
  template <typename T>
  __device__ SampleView<T> sample(T* batch, int n, int channels, int channel = 0) const {
    return {batch + size_t(n) * slots * channels + channel, unsigned(channels)};
  }
};
