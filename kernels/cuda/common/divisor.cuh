// Fast division by an int that the host knows (like CUTLASS's FastDivmod): two instructions in
// place of about twenty. Such dependent chains are most of a small kernel's time.
// styleforge/runtime/arguments.py makes one.
#pragma once

struct Divisor {
  unsigned value, multiplier, shift;

  __device__ operator int() const { return value; }
};

// Both operators require 0 ≤ n < 2³¹.
template <typename Int>
__device__ int operator/(Int n, Divisor d) {
  static_assert(sizeof(Int) == sizeof(int));
  return size_t(unsigned(n)) * d.multiplier >> d.shift;
}

template <typename Int>
__device__ int operator%(Int n, Divisor d) { return n - n / d * d.value; }
