// Division and exp by the special-function unit, which is good to a few ulps. The library's
// versions also scale for subnormal operands, which no count or sum of shares here can be.
#pragma once

__device__ inline double quick_ratio(double a, double b) { return a / b; }
__device__ inline double quick_exp(double z) { return exp(z); }

__device__ inline float quick_ratio(float a, float b) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(b));
  return a * b;
}

__device__ inline float quick_exp(float z) {
  z *= 1.4426950408889634f;  // log₂ e
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(z));
  return z;
}
