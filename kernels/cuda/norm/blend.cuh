// SwitchableNorm's arithmetic for one plane: how the statistics of three scopes become the ones
// that it is normalised by, and how gradients go back. kAbs picks the variant.
#pragma once

#include "norm/passes.cuh"

enum Scope { kInstance, kLayer, kBatch, kScopes };

// Also holds the gradients of these two.
template <typename R>
struct Statistic {
  R mean, variance;
};

template <typename R>
__device__ Statistic<R> unbiased(Moments<R> m) {
  return {m.mean, quick_ratio(m.squares, m.count - 1)};
}

// What a plane's moments count for among those of its sample or channel. The abs variant pools
// pixels; the softmax variant pools planes, each with its unbiased variance.
template <bool kAbs, typename R>
__device__ Moments<R> as_member(Moments<R> plane) {
  return kAbs ? plane : Moments<R>{1, plane.mean, unbiased(plane).variance};
}

template <bool kAbs, typename R>
__device__ Statistic<R> of_members(Moments<R> m) {
  return kAbs ? unbiased(m) : Statistic<R>{m.mean, quick_ratio(m.squares, m.count)};
}

// abs: w_in, w_ln and w_bn, by channel. softmax: the logits of the means and of the variances, by
// scope; without the batch scope there are two of each.
template <typename P>
struct Mixing {
  Parameter<P> weights[kScopes];
  int scopes;
};

// Each scope's part in one channel's blend.
template <bool kAbs, typename R>
struct Shares {
  Statistic<R> share[kScopes];
  R slope[kScopes];  // abs: the slope of |w| / Σ|w| in w, with the sum held still

  template <typename P>
  __device__ Shares(const Mixing<P>& mixing, int c) {
    if constexpr (kAbs) {
      R w[kScopes], total = 0;
      for (int k = 0; k < kScopes; ++k) total += fabs(w[k] = R(mixing.weights[k](0, c)));
      const R each = 1 / total;
      for (int k = 0; k < kScopes; ++k) {
        share[k] = {fabs(w[k]) * each, fabs(w[k]) * each};
        slope[k] = ((w[k] > 0) - (w[k] < 0)) * each;
      }
    } else {
      const auto of_means = softmax(mixing.weights[0], mixing.scopes);
      const auto of_variances = softmax(mixing.weights[1], mixing.scopes);
      for (int k = 0; k < kScopes; ++k) share[k] = {of_means[k], of_variances[k]};
    }
  }

 private:
  template <typename P>
  __device__ static Array<R, kScopes> softmax(Parameter<P> logits, int count) {
    Array<R, kScopes> e;
    for (int k = 0; k < kScopes; ++k) e[k] = R(logits(0, min(k, count - 1)));
    const R top = fmax(fmax(e[0], e[1]), e[2]);
    R total = 0;
    for (int k = 0; k < kScopes; ++k) total += e[k] = k < count ? quick_exp(e[k] - top) : 0;
    for (int k = 0; k < kScopes; ++k) e[k] = quick_ratio(e[k], total);
    return e;
  }
};

template <bool kAbs, typename R>
struct Blend : Shares<kAbs, R> {
  using Shares<kAbs, R>::share, Shares<kAbs, R>::slope;
  Statistic<R> scope[kScopes], blended{};

  __device__ Blend(Shares<kAbs, R> shares, Moments<R> plane, Statistic<R> layer, Statistic<R> batch)
      : Shares<kAbs, R>(shares), scope{unbiased(plane), layer, batch} {
    for (int k = 0; k < kScopes; ++k) blended.mean += share[k].mean * scope[k].mean;
    for (int k = 0; k < kScopes; ++k) blended.variance += share[k].variance * spread(k);
  }

  __device__ Moments<R> moments() const { return {1, blended.mean, blended.variance}; }

  // From the gradient of `blended` to that of one scope's statistic.
  __device__ Statistic<R> to_scope(int k, Statistic<R> d) const {
    const R through_spread = kAbs ? 2 * d.variance * (scope[k].mean - blended.mean) : 0;
    return {share[k].mean * (d.mean + through_spread), share[k].variance * d.variance};
  }

  // And to that of one scope's two logits. The abs variant's one weight gets the sum of the two.
  __device__ Statistic<R> to_weights(int k, Statistic<R> d) const {
    return {(kAbs ? slope[k] : share[k].mean) * d.mean * (scope[k].mean - blended.mean),
            (kAbs ? slope[k] : share[k].variance) * d.variance * (spread(k) - blended.variance)};
  }

 private:
  // The abs variant blends second moments, here about the blended mean so that they cannot cancel.
  __device__ R spread(int k) const {
    const R offset = kAbs ? scope[k].mean - blended.mean : 0;
    return scope[k].variance + offset * offset;
  }
};
