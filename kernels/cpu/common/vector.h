// The widest vectors of the target, by the extension that GCC and Clang share. They take the
// operators of their elements, so most code here serves a vector and a single number alike.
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
INLINE V load(const R* from) {
  V v;
  std::memcpy(&v, from, sizeof(v));
  return v;
}

template <typename V, typename R>
INLINE void store(R* to, V v) {
  std::memcpy(to, &v, sizeof(v));
}

// Calls visit(zero, i) for a vector at each i of 0 to `count`, and then for each element left.
template <typename R, typename Visit>
INLINE void each_vector(Size count, Visit visit) {
  Size i = 0;
  for (; i + kLanes<R> <= count; i += kLanes<R>) visit(Vector<R>{}, i);
  for (; i < count; ++i) visit(R{}, i);
}

// A NaN in x passes through.
template <typename V, typename R>
INLINE V at_least(R low, V x) {
  return x < low ? low - V{} : x;
}
template <typename V, typename R>
INLINE V at_most(R high, V x) {
  return x > high ? high - V{} : x;
}

constexpr Size least(Size a, Size b) { return a < b ? a : b; }
constexpr Size most(Size a, Size b) { return a > b ? a : b; }

// For a positive b, and any a. In a's own type, since many CPUs are slow to divide 64 bits.
template <typename I>
constexpr I floor_div(I a, Size b) {
  return a / I(b) - (a % I(b) < 0);
}
template <typename I>
constexpr I ceil_div(I a, Size b) {
  return -floor_div(-a, b);
}
