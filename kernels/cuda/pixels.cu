// Conversions from uint8 RGB to a network's first convolution, and back from its last.

#include <cuda_fp16.h>

#include "common/layout.cuh"

// Reads   pixels  (samples, height, width, 3)
//         grain   (side, side, 4), tiled over the picture
// Writes  y       (samples, to.slots, 3) = pixels + grain − centre, border included
// Each thread writes one slot of y. Each sample takes `parts` consecutive blocks.
template <int kBlock>
__global__ void load_pixels(const unsigned char* __restrict__ pixels,
                            const __half* __restrict__ grain, int side, float centre,
                            __half* __restrict__ y, Layout<kBlock> to, int parts) {
  const int sample = blockIdx.x / parts;
  const int slot = blockIdx.x % parts * blockDim.x + threadIdx.x;
  if (slot >= to.slots) return;

  const Pixel p = to.source(slot);
  pixels += ((size_t(sample) * to.height + p.y) * to.width + p.x) * kRgb;
  grain += (unsigned(p.y) % side * side + unsigned(p.x) % side) * 4;
  y = to.sample(y, sample, kRgb)[slot];
#pragma unroll
  for (int c = 0; c < kRgb; ++c) y[c] = __half(pixels[c] + float(grain[c]) - centre);
}

// Reads   x       (samples, from.slots, 3)
//         bias    (3)
// Writes  pixels  (samples, height, width, 3) = x + bias, cropped, rounded and clamped to 0–255
// Each thread writes one pixel. Each sample takes `parts` consecutive blocks.
template <int kBlock>
__global__ void store_pixels(const __half* __restrict__ x, Layout<kBlock> from,
                             const float* __restrict__ bias, unsigned char* __restrict__ pixels,
                             int height, int width, int parts) {
  const int sample = blockIdx.x / parts;
  const int index = blockIdx.x % parts * blockDim.x + threadIdx.x;
  if (index >= height * width) return;

  x = from.sample(x, sample, kRgb)[from.slot({index / width, index % width})];
  pixels += (size_t(sample) * height * width + index) * kRgb;
#pragma unroll
  for (int c = 0; c < kRgb; ++c) pixels[c] = to_uint8(float(x[c]) + bias[c]);
}
