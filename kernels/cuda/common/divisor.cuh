// An int that the host knows, so that dividing by it takes two instructions in place of about
// twenty. A small kernel's time is mostly such chains. styleforge/runtime/arguments.py makes one.
#pragma once

struct Divisor {
  unsigned value, multiplier, shift;

  __device__ operator int() const { return value; }
};

// Both for 0 ≤ n < 2³¹.
template <typename Int>
__device__ int operator/(Int n, Divisor d) {
  static_assert(sizeof(Int) == sizeof(int));
  return size_t(unsigned(n)) * d.multiplier >> d.shift;
}

template <typename Int>
__device__ int operator%(Int n, Divisor d) { return n - n / d * d.value; }
