// Turns nvJPEG's output into the pixels that libjpeg gives, and looks for blocks that it left out.
//
// The two decoders agree on the inverse DCT and on the colour conversion. But nvJPEG repeats each
// chroma sample, where libjpeg interpolates ("fancy upsampling"). TorchCodec returns only RGB, so
// the samples are recovered from that. This is exact unless every pixel of a sample was clipped.

#include "common/layout.cuh"

constexpr int kDctSide = 8;

struct Rgb {
  int r, g, b;
  __device__ bool operator==(Rgb other) const {
    return r == other.r && g == other.g && b == other.b;
  }
};

// Cb and Cr, centred on zero.
struct Chroma {
  int cb, cr;
};

struct Planes {
  const unsigned char* data;
  int height, width;

  __device__ Rgb at(int y, int x) const {
    const int plane = height * width, index = y * width + x;
    return {data[index], data[plane + index], data[2 * plane + index]};
  }
};

__device__ inline bool in_range(int level) { return level > 0 && level < 255; }

// Returns what the chroma adds to the luma in each channel, in libjpeg's 16-bit fixed point.
__device__ inline Rgb offsets(Chroma c) {
  constexpr int kHalf = 1 << 15;
  return {(91881 * c.cr + kHalf) >> 16, (-22554 * c.cb - 46802 * c.cr + kHalf) >> 16,
          (116130 * c.cb + kHalf) >> 16};
}

__device__ inline float luma(Rgb p) { return 0.299f * p.r + 0.587f * p.g + 0.114f * p.b; }

// Recovers the sample that the pixel (y, x) shares. A position outside takes the nearest sample.
__device__ Chroma sample_at(Planes planes, int rows, int columns, int y, int x) {
  const int top = min(max(y, 0), planes.height - 1) & -rows;
  const int left = min(max(x, 0), planes.width - 1) & -columns;
  Rgb p;
  for (int i = 0; i < rows * columns; ++i) {
    p = planes.at(min(top + i / 2, planes.height - 1), min(left + i % 2, planes.width - 1));
    if (in_range(p.r) && in_range(p.g) && in_range(p.b)) break;
  }
  return {__float2int_rn((p.b - luma(p)) / 1.772f), __float2int_rn((p.r - luma(p)) / 1.402f)};
}

// Returns 3 × near + far, which is libjpeg's triangle filter along one axis.
__device__ inline Chroma triangle(Chroma near, Chroma far) {
  return {3 * near.cb + far.cb, 3 * near.cr + far.cr};
}

__device__ Rgb with_fancy_chroma(Planes planes, int rows, int y, int x) {
  const int far_y = y + (y % 2 ? 2 : -2) * (rows - 1), far_x = x + (x % 2 ? 2 : -2);
  const auto sample = [&](int y, int x) { return sample_at(planes, rows, 2, y, x); };
  const Chroma own = sample(y, x);
  const Chroma sum =
      triangle(triangle(own, sample(far_y, x)), triangle(sample(y, far_x), sample(far_y, far_x)));
  // libjpeg alternates its rounding between columns, and does so differently for 4:2:2.
  const int bias = rows == 2 ? 8 - x % 2 : 4 + 4 * (x % 2);
  const Rgb before = offsets(own), after = offsets({(sum.cb + bias) >> 4, (sum.cr + bias) >> 4});

  const Rgb p = planes.at(y, x);
  const int level = in_range(p.g)   ? p.g - before.g
                    : in_range(p.r) ? p.r - before.r
                    : in_range(p.b) ? p.b - before.b
                                    : __float2int_rn(luma(p));
  return {level + after.r, level + after.g, level + after.b};
}

// Reads   planes   (3, height, width), in which rows × columns pixels share a chroma sample
//         canary   (3, height, width), the flat picture that nvJPEG's scratch memory held before
// Writes  pixels   (height, width, 3)
//         has_gap  (1) = 1 if any block begins with the canary's colour; else it is left as it is
// Each thread writes one pixel.
__global__ void finish_decoding(Planes planes, Planes canary, int rows, int columns,
                                unsigned char* __restrict__ pixels, int* __restrict__ has_gap) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = index / planes.width, x = index % planes.width;
  if (y >= planes.height) return;

  if (y % kDctSide == 0 && x % kDctSide == 0 && planes.at(y, x) == canary.at(0, 0)) *has_gap = 1;
  const Rgb p = columns == 1 ? planes.at(y, x) : with_fancy_chroma(planes, rows, y, x);
  pixels += index * kRgb;
  pixels[0] = to_uint8(p.r), pixels[1] = to_uint8(p.g), pixels[2] = to_uint8(p.b);
}
