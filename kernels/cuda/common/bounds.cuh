// Clamps that propagate NaN, which fmin and fmax would hide.
#pragma once

template <typename R>
__device__ R clamp_min_zero(R z) { return z < 0 ? 0 : z; }

template <typename R>
__device__ R clamp_abs(R limit, R t) { return fabs(t) > limit ? copysign(limit, t) : t; }

// From sm_86 on, each is one instruction.
#if __CUDA_ARCH__ >= 860
__device__ inline float clamp_min_zero(float z) {
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(z));
  return z;
}

__device__ inline float clamp_abs(float limit, float t) {
  asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(t) : "f"(limit));
  return t;
}
#endif
