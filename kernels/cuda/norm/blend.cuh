// SwitchableNorm's arithmetic for one plane: the blend of the instance, layer and batch statistics
// (its three scopes), and the gradients of that blend. kAbs picks the abs or the softmax variant.
#pragma once

#include "norm/passes.cuh"

enum Scope { kInstance, kLayer, kBatch, kScopes };

// A mean and a variance, or their gradients.
template <typename R>
struct MeanVar {
  R mean, variance;
};

template <typename R>
__device__ MeanVar<R> unbiased(Moments<R> m) {
  return {m.mean, fast_div(m.m2, m.count - 1)};
}

// Returns a plane's contribution to the moments of its sample or channel. The abs variant pools
// pixels; the softmax variant pools planes, each with its unbiased variance.
template <bool kAbs, typename R>
__device__ Moments<R> pooling_input(Moments<R> plane) {
  return kAbs ? plane : Moments<R>{1, plane.mean, unbiased(plane).variance};
}

template <bool kAbs, typename R>
__device__ MeanVar<R> pooled_statistic(Moments<R> m) {
  return kAbs ? unbiased(m) : MeanVar<R>{m.mean, fast_div(m.m2, m.count)};
}

// For the abs variant, these are w_in, w_ln and w_bn, by channel. For softmax, they are the logits
// of the means and of the variances, by scope; without the batch scope there are two of each.
template <typename P>
struct MixParams {
  Parameter<P> weights[kScopes];
  int scopes;
};

// The normalised weight of each scope in one channel's blend.
template <bool kAbs, typename R>
struct MixWeights {
  MeanVar<R> weight[kScopes];
  R slope[kScopes];  // abs only: the derivative of |w| / Σ|w| in w, with the sum held constant

  template <typename P>
  __device__ MixWeights(const MixParams<P>& mix_params, int c) {
    if constexpr (kAbs) {
      R w[kScopes], total = 0;
      for (int k = 0; k < kScopes; ++k) total += fabs(w[k] = R(mix_params.weights[k](0, c)));
      const R inverse_total = 1 / total;
      for (int k = 0; k < kScopes; ++k) {
        weight[k] = {fabs(w[k]) * inverse_total, fabs(w[k]) * inverse_total};
        slope[k] = ((w[k] > 0) - (w[k] < 0)) * inverse_total;
      }
    } else {
      const auto mean_weights = softmax(mix_params.weights[0], mix_params.scopes);
      const auto variance_weights = softmax(mix_params.weights[1], mix_params.scopes);
      for (int k = 0; k < kScopes; ++k) weight[k] = {mean_weights[k], variance_weights[k]};
    }
  }

 private:
  template <typename P>
  __device__ static Array<R, kScopes> softmax(Parameter<P> logits, int count) {
    Array<R, kScopes> e;
    for (int k = 0; k < kScopes; ++k) e[k] = R(logits(0, min(k, count - 1)));
    const R max_logit = fmax(fmax(e[0], e[1]), e[2]);
    R total = 0;
    for (int k = 0; k < kScopes; ++k) total += e[k] = k < count ? fast_exp(e[k] - max_logit) : 0;
    for (int k = 0; k < kScopes; ++k) e[k] = fast_div(e[k], total);
    return e;
  }
};

template <bool kAbs, typename R>
struct Blend : MixWeights<kAbs, R> {
  using MixWeights<kAbs, R>::weight, MixWeights<kAbs, R>::slope;
  MeanVar<R> scope[kScopes], blended{};

  __device__ Blend(MixWeights<kAbs, R> mix, Moments<R> plane, MeanVar<R> layer, MeanVar<R> batch)
      : MixWeights<kAbs, R>(mix), scope{unbiased(plane), layer, batch} {
    for (int k = 0; k < kScopes; ++k) blended.mean += weight[k].mean * scope[k].mean;
    for (int k = 0; k < kScopes; ++k) blended.variance += weight[k].variance * scope_variance(k);
  }

  __device__ Moments<R> moments() const { return {1, blended.mean, blended.variance}; }

  // Maps the gradient of `blended` to the gradient of scope k's statistic.
  __device__ MeanVar<R> scope_gradient(int k, MeanVar<R> d) const {
    const R through_variance = kAbs ? 2 * d.variance * (scope[k].mean - blended.mean) : 0;
    return {weight[k].mean * (d.mean + through_variance), weight[k].variance * d.variance};
  }

  // Maps the gradient of `blended` to the gradients of scope k's two logits. The abs variant has
  // one weight, whose gradient is the sum of the two.
  __device__ MeanVar<R> weight_gradient(int k, MeanVar<R> d) const {
    return {(kAbs ? slope[k] : weight[k].mean) * d.mean * (scope[k].mean - blended.mean),
            (kAbs ? slope[k] : weight[k].variance) * d.variance *
                (scope_variance(k) - blended.variance)};
  }

 private:
  // The abs variant blends second moments, taken about the blended mean to avoid cancellation.
  __device__ R scope_variance(int k) const {
    const R offset = kAbs ? scope[k].mean - blended.mean : 0;
    return scope[k].variance + offset * offset;
  }
};
