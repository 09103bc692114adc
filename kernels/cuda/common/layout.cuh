// Where the pixels of a map lie in memory. styleforge/ops/layout.py is the host's side of this.
//
// A map gets a border of `pad` pixels and is cut into squares of side kBlock. Blocks are stored row
// by row, and so are the pixels inside a block; a pixel's channels are adjacent. A pixel's place in
// that order is its slot. Plain channels-last is the case of 1×1 blocks and no border.
//
// Slots count within one sample and fit 30 bits. Offsets in elements do not, and are size_t.
#pragma once

#include "common/divisor.cuh"

constexpr int kRgb = 3;

__device__ inline unsigned char as_level(float value) {
  return min(max(__float2int_rn(value), 0), 255);
}

struct Pixel {
  int y, x;
};

// The place within a side whose value a border has at i: it mirrors the map, or repeats the edge.
__device__ inline int fold(int i, int side, bool reflects) {
  const int last = side - 1;
  if (reflects) i = last - abs(last - abs(i));
  return min(max(i, 0), last);
}

template <typename T>
struct Sample {
  T* first;
  unsigned channels;

  __device__ T* operator[](unsigned slot) const { return first + size_t(slot) * channels; }
};

template <unsigned kBlock>
struct Layout {
  int height, width;  // of the map, without its border
  int pad;
  int reflects;  // the border mirrors the map; otherwise it repeats the edge
  int slots;
  Divisor columns;  // in blocks, with the border

  // May lie outside the map: in the border, or in the spare part of a last block.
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

  // The pixel of the map whose value a slot holds. Spare slots get one too: a convolution gives
  // them zero weight, but zero times an uninitialised NaN would still spoil its sum.
  __device__ Pixel source(unsigned slot) const {
    const Pixel p = pixel(slot);
    return {fold(p.y, height, reflects), fold(p.x, width, reflects)};
  }

  // One sample of a batch in this layout, from some channel on.
  template <typename T>
  __device__ Sample<T> sample(T* batch, int n, int channels, int channel = 0) const {
    return {batch + size_t(n) * slots * channels + channel, unsigned(channels)};
  }
};
