// What the engine may do to a map's moments between gathering them and normalising by them.

#include "norm/blend.cuh"

// SwitchableNorm, the abs variant.
// Reads   planes   (samples, channels)
//         scopes   (5, channels): w_in, w_ln, w_bn, the running mean and the running variance
// Writes  blended  (samples, channels)
// One block a sample. A layer has so few planes that each thread merges them all for itself.
template <typename R>
__global__ void blend_scopes(const Moments<R>* __restrict__ planes, const R* __restrict__ scopes,
                             int channels, Moments<R>* __restrict__ blended) {
  planes += size_t(blockIdx.x) * channels;
  blended += size_t(blockIdx.x) * channels;
  Moments<R> layer{};
  for (int c = 0; c < channels; ++c) layer.merge(planes[c]);

  const auto row = [&](int k) { return Parameter<const R>{scopes + k * channels, 0, 1}; };
  const Mixing<const R> mixing{{row(kInstance), row(kLayer), row(kBatch)}, kScopes};
  for (int c = threadIdx.x; c < channels; c += blockDim.x) {
    const Statistic<R> batch{row(kScopes)(0, c), row(kScopes + 1)(0, c)};
    blended[c] = Blend<true, R>({mixing, c}, planes[c], unbiased(layer), batch).moments();
  }
}

// Reads    frame   (groups)
//          share   (1): this frame's part in the result; with 1, all earlier ones are forgotten
// Updates  memory  (groups), with a count of 1
// One thread a group. These are the moments of a mixture, so a mean that has moved widens the
// variance, and a memory that lags cannot blow a frame up.
template <typename R>
__global__ void remember_moments(const Moments<R>* __restrict__ frame, const R* __restrict__ share,
                                 int groups, Moments<R>* __restrict__ memory) {
  const int g = blockIdx.x * blockDim.x + threadIdx.x;
  if (g >= groups) return;

  const R kept = 1 - *share;
  Moments<R> mixture = kept > 0 ? Moments<R>{kept, memory[g].mean, kept * memory[g].squares}
                                : Moments<R>{};
  mixture.merge({*share, frame[g].mean, *share * frame[g].squares / frame[g].count});
  memory[g] = mixture;
}
