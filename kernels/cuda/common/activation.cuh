// The activations that a kernel can fuse, as template arguments.
#pragma once

struct Identity {
  __device__ static float of(float z) { return z; }
};

struct Relu {
  // Not fmaxf, which would turn a NaN into 0 and hide it.
  __device__ static float of(float z) { return z < 0.f ? 0.f : z; }
};

struct Silu {
  __device__ static float of(float z) { return z / (1.f + expf(-z)); }
};

struct Gelu {
  __device__ static float of(float z) {
    constexpr float kSqrtHalf = 0.70710678f;
    return 0.5f * z * (1.f + erff(kSqrtHalf * z));
  }
};

struct GeluTanh {
  __device__ static float of(float z) {
    constexpr float kSqrtTwoOverPi = 0.79788456f;
    return 0.5f * z * (1.f + tanhf(kSqrtTwoOverPi * (z + 0.044715f * z * z * z)));
  }
};
