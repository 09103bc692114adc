// Converts a video's frames between 8-bit Y'CbCr planes and interleaved RGB.

#include "common/layout.cuh"

// The weights of red and blue in luma.
struct Matrix {
  float kr, kb;
  __device__ float kg() const { return 1 - kr - kb; }
};

// The level of black, and the levels that luma and chroma span.
struct Range {
  float black, luma, chroma;
};

constexpr float kNeutral = 128;

// The four chroma samples around a pixel along one axis, and their weights in Keys' cubic.
struct CubicTaps {
  int index[4];
  float weight[4];

  __device__ CubicTaps(int pixel, int subsampling, int samples) {
    constexpr float a = -0.75f;
    const float position = (pixel + 0.5f) / subsampling - 0.5f;
    for (int i = 0; i < 4; ++i) {
      const int sample = int(floorf(position)) - 1 + i;
      const float d = fabsf(position - sample);
      index[i] = min(max(sample, 0), samples - 1);
      weight[i] = d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
    }
  }
};

// Reads   luma    (height, width)
//         chroma  (2, ⌈height / rows⌉, ⌈width / columns⌉): Cb and Cr
// Writes  pixels  (height, width, 3)
// Each thread writes one pixel.
__global__ void yuv_to_rgb(const unsigned char* __restrict__ luma,
                           const unsigned char* __restrict__ chroma, int height, int width,
                           int rows, int columns, Matrix matrix, Range range,
                           unsigned char* __restrict__ pixels) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = index / width, x = index % width;
  if (y >= height) return;

  const int chroma_height = (height + rows - 1) / rows;
  const int chroma_width = (width + columns - 1) / columns;
  const CubicTaps down(y, rows, chroma_height), across(x, columns, chroma_width);
  const auto interpolate = [&](int plane) {
    float sum = 0;
    for (int i = 0; i < 4; ++i) {
      const auto* row = chroma + (plane * chroma_height + down.index[i]) * chroma_width;
      for (int j = 0; j < 4; ++j) sum += down.weight[i] * across.weight[j] * row[across.index[j]];
    }
    return (sum - kNeutral) * (255 / range.chroma);
  };
  const float light = (luma[index] - range.black) * (255 / range.luma);
  const float blue = light + (2 - 2 * matrix.kb) * interpolate(0);
  const float red = light + (2 - 2 * matrix.kr) * interpolate(1);
  const float green = (light - matrix.kr * red - matrix.kb * blue) / matrix.kg();
  pixels += index * kRgb;
  pixels[0] = to_uint8(red), pixels[1] = to_uint8(green), pixels[2] = to_uint8(blue);
}

// Reads   pixels  (height, width, 3)
// Writes  planes  luma (2 × chroma_height, 2 × chroma_width), then Cb, then Cr. An odd side gains a
//                 copy of its last pixels.
// Each thread writes 2×2 pixels' luma, and their chroma.
__global__ void rgb_to_yuv420(const unsigned char* __restrict__ pixels, int height, int width,
                              Matrix matrix, Range range, unsigned char* __restrict__ planes) {
  const int chroma_height = (height + 1) / 2, chroma_width = (width + 1) / 2;
  const int index = blockIdx.x * blockDim.x + threadIdx.x, samples = chroma_height * chroma_width;
  if (index >= samples) return;

  float cb = 0, cr = 0;
  for (int i = 0; i < 4; ++i) {
    const int y = index / chroma_width * 2 + i / 2, x = index % chroma_width * 2 + i % 2;
    const unsigned char* p = pixels + (min(y, height - 1) * width + min(x, width - 1)) * kRgb;
    const float light = matrix.kr * p[0] + matrix.kg() * p[1] + matrix.kb * p[2];
    planes[y * 2 * chroma_width + x] = to_uint8(light * (range.luma / 255) + range.black);
    cb += (p[2] - light) / 4, cr += (p[0] - light) / 4;
  }
  const float scale = range.chroma / 255 / 2;
  planes[4 * samples + index] = to_uint8(cb * scale / (1 - matrix.kb) + kNeutral);
  planes[5 * samples + index] = to_uint8(cr * scale / (1 - matrix.kr) + kNeutral);
}
