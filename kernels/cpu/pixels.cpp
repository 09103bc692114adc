// Conversions between uint8 pixels and a network's maps of 4×4 blocks (space-to-depth). A job is
// one row of the output.

#include "common/jobs.h"
#include "common/source.h"

constexpr int kBlock = 4, kRgb = 3;

// Reads   grain   (side, side, 4), tiled over the picture
// Writes  blocks  pixels + grain − centre, reflection-padded by `border`
struct LoadPixels {
  TensorView<const unsigned char> pixels;
  const float* grain;
  Size side, border;
  TensorView<float> blocks;
  float centre;

  Size jobs() const { return blocks.samples * blocks.height; }

  void work(Jobs jobs) const {
    for (Size job; jobs.take(job);) {
      const Size n = job / blocks.height, block_row = job % blocks.height;
      for (int offset = 0; offset < kBlock; ++offset) {
        const Size y = reflect(block_row * kBlock + offset - border, pixels.height);
        const float* noises = grain + y % side * side * 4;
        for (Size column = 0; column < blocks.width * kBlock; ++column) {
          const Size x = reflect(column - border, pixels.width);
          const float* noise = noises + unsigned(x) % unsigned(side) * 4;
          const int index = offset * kBlock + column % kBlock;
          float* out = blocks.at(n, index * kRgb, block_row, column / kBlock);
          for (int c = 0; c < kRgb; ++c) out[c] = *pixels.at(n, c, y, x) - centre + noise[c];
        }
      }
    }
  }
};

// Writes  pixels  the top left of blocks + bias, rounded and clamped to 0–255; contiguous
struct StorePixels {
  TensorView<const float> blocks;
  const float* bias;
  TensorView<unsigned char> pixels;

  Size jobs() const { return pixels.samples * pixels.height; }

  void work(Jobs jobs) const {
    const float offsets[kRgb] = {bias[0] + .5f, bias[1] + .5f, bias[2] + .5f};
    for (Size job; jobs.take(job);) {
      const Size n = job / pixels.height, y = job % pixels.height, stride = blocks.column_stride;
      const float* row = blocks.at(n, y % kBlock * kBlock * kRgb, y / kBlock);
      unsigned char* out = pixels.at(n, 0, y);
      for (Size x = 0, width = pixels.width; x < width; ++x) {
        for (int c = 0; c < kRgb; ++c) {
          const float value = row[x / kBlock * stride + x % kBlock * kRgb + c] + offsets[c];
          *out++ = value > 0 ? clamp_max(255.f, value) : 0;  // A NaN becomes 0.
        }
      }
    }
  }
};

EXPORT(load_pixels, LoadPixels)
EXPORT(store_pixels, StorePixels)
