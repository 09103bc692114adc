// The target's widest SIMD vectors, through the vector extension of GCC and Clang. They support the
// operators of their elements, so most code here works on vectors and scalars alike.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

using Size = std::int64_t;

template <typename R>
struct VectorOf {
  typedef R type __attribute__((vector_size(kVectorBytes)));
};
template <typename R>
using Vector = typename VectorOf<R>::type;
using Floats = Vector<float>;

template <typename R>
constexpr int kLanes = kVectorBytes / sizeof(R);

template <typename V, typename R>
INLINE V load(const R* src) {
  V v;
  std::memcpy(&v, src, sizeof(v));
  return v;
}

template <typename V, typename R>
INLINE void store(R* dst, V v) {
  std::memcpy(dst, &v, sizeof(v));
}

// Calls visit(zero, i) for each whole vector in 0 to `count`, and then for each scalar of the tail.
// The type of `zero` tells which it is.
template <typename R, typename Visit>
INLINE void for_each_vector(Size count, Visit visit) {
  Size i = 0;
  for (; i + kLanes<R> <= count; i += kLanes<R>) visit(Vector<R>{}, i);
  for (; i < count; ++i) visit(R{}, i);
}

// Both clamps propagate a NaN in x.
template <typename V, typename R>
INLINE V clamp_min(R low, V x) {
  return x < low ? low - V{} : x;
}
template <typename V, typename R>
INLINE V clamp_max(R high, V x) {
  return x > high ? high - V{} : x;
}

constexpr Size min(Size a, Size b) { return a < b ? a : b; }
constexpr Size max(Size a, Size b) { return a > b ? a : b; }

// These take any a and a positive b. They divide in a's type, since 64-bit division is often slow.
template <typename I>
constexpr I floor_div(I a, Size b) {
  return a / I(b) - (a % I(b) < 0);
}
template <typename I>
constexpr I ceil_div(I a, Size b) {
  return -floor_div(-a, b);
}
