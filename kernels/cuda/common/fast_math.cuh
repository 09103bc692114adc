// Approximate division and exp on the special-function unit, accurate to a few ulps. The library's
// versions also rescale subnormal operands, but no count or sum of weights here can be subnormal.
#pragma once

__device__ inline double fast_div(double a, double b) { return a / b; }
__device__ inline double fast_exp(double z) { return exp(z); }

__device__ inline float fast_div(float a, float b) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(b));
  return a * b;
}

__device__ inline float fast_exp(float z) {
  z *= 1.4426950408889634f;  // log₂ e
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(z));
  return z;
}
