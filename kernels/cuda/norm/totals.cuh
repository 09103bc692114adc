// Moments that many blocks accumulate by atomic additions, so that no kernel has to merge them.
//
// Each term is first rounded to a grid on which no sum of such terms can round again (Demmel and
// Nguyen's pre-rounding). So the order of the additions changes no bit. The values are halves and
// the sums are doubles, which leaves ample digits for the cancellation in the variance.
#pragma once

#include "common/bounds.cuh"
#include "norm/states.cuh"

struct Totals {
  struct alignas(32) Fields {
    double count, sum, squares_high, squares_low;
  };

  // Atomics on one cache line are serialised, so the blocks spread theirs over several copies.
  static constexpr int kCopies = 4;

  Fields* data;  // (samples, kCopies, groups)
  int groups;

  // Four neighbouring lanes add the same `part`, one field each. `most` bounds the final count.
  __device__ void add(int sample, int group, unsigned block, Moments<float> part,
                      double most) const {
    constexpr double kHalfMax = 65536, kMostParts = 65536;
    const double mean = part.mean, exact = mean * part.count, sum = on_grid(exact, most * kHalfMax);
    const double squares = part.m2 + mean * (2 * sum - exact);  // This goes with the rounded sum.
    const double bound = most * kHalfMax * kHalfMax, high = on_grid(squares, bound);
    const double low = on_grid(squares - high, bound * 0x1p-50 * kMostParts);
    const int field = threadIdx.x % 4;
    const double term = field == 0 ? part.count : field == 1 ? sum : field == 2 ? high : low;
    if (part.count > 0) atomicAdd(&at(sample, block % kCopies, group).count + field, term);
  }

  __device__ Moments<float> moments(int sample, int group) const {
    auto [count, sum, high, low] = at(sample, 0, group);
#pragma unroll
    for (int i = 1; i < kCopies; ++i) {
      const Fields more = at(sample, i, group);
      count += more.count, sum += more.sum, high += more.squares_high, low += more.squares_low;
    }
    const double mean = sum / count;
    return {float(count), float(mean), clamp_min_zero(float(high - sum * mean + low))};
  }

 private:
  __device__ Fields& at(int sample, int copy, int group) const {
    return data[(size_t(sample) * kCopies + copy) * groups + group];
  }

  // Rounds x, by at most 2⁻⁵⁰ of `bound`, so that any sum of such values below `bound` is exact.
  __device__ static double on_grid(double x, double bound) {
    return __dsub_rn(__dadd_rn(x, 4 * bound), 4 * bound);
  }
};
