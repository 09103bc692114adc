// Holding a value within bounds, while a NaN stays a NaN. fmin and fmax would hide it.
#pragma once

template <typename R>
__device__ R at_least_zero(R z) { return z < 0 ? 0 : z; }

template <typename R>
__device__ R within(R limit, R t) { return fabs(t) > limit ? copysign(limit, t) : t; }

// Newer GPUs do each in one instruction.
#if __CUDA_ARCH__ >= 860
__device__ inline float at_least_zero(float z) {
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(z));
  return z;
}

__device__ inline float within(float limit, float t) {
  asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(t) : "f"(limit));
  return t;
}
#endif
