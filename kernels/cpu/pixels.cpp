// The two ends of a network, between uint8 pixels and maps of 4×4 blocks. A job is a row of those.

#include "common/jobs.h"
#include "common/source.h"

constexpr int kBlock = 4, kRgb = 3;

// Reads   grain   (side, side, 4), tiled over the picture
// Writes  blocks  pixels + grain − centre, reflected by `border`
struct LoadPixels {
  View<const unsigned char> pixels;
  const float* grain;
  Size side, border;
  View<float> blocks;
  float centre;

  Size jobs() const { return blocks.samples * blocks.height; }

  void work(Jobs jobs) const {
    for (Size job; jobs.take(job);) {
      const Size n = job / blocks.height, band = job % blocks.height;
      for (int within = 0; within < kBlock; ++within) {
        const Size y = reflect(band * kBlock + within - border, pixels.height);
        const float* noises = grain + y % side * side * 4;
        for (Size column = 0; column < blocks.width * kBlock; ++column) {
          const Size x = reflect(column - border, pixels.width);
          const float* noise = noises + unsigned(x) % unsigned(side) * 4;
          const int place = within * kBlock + column % kBlock;
          float* out = blocks.at(n, place * kRgb, band, column / kBlock);
          for (int c = 0; c < kRgb; ++c) out[c] = *pixels.at(n, c, y, x) - centre + noise[c];
        }
      }
    }
  }
};

// Writes  pixels  the top left of blocks + bias, rounded and held to 0–255; contiguous
struct StorePixels {
  View<const float> blocks;
  const float* bias;
  View<unsigned char> pixels;

  Size jobs() const { return pixels.samples * pixels.height; }

  void work(Jobs jobs) const {
    const float offsets[kRgb] = {bias[0] + .5f, bias[1] + .5f, bias[2] + .5f};
    for (Size job; jobs.take(job);) {
      const Size n = job / pixels.height, y = job % pixels.height, step = blocks.column_step;
      const float* row = blocks.at(n, y % kBlock * kBlock * kRgb, y / kBlock);
      unsigned char* out = pixels.at(n, 0, y);
      for (Size x = 0, width = pixels.width; x < width; ++x) {
        for (int c = 0; c < kRgb; ++c) {
          const float level = row[x / kBlock * step + x % kBlock * kRgb + c] + offsets[c];
          *out++ = level > 0 ? at_most(255.f, level) : 0;  // and a NaN is black
        }
      }
    }
  }
};

EXPORT(load_pixels, LoadPixels)
EXPORT(store_pixels, StorePixels)
