// Kernels that adjust a map's moments after their reduction and before the normalisation.

#include "common/hopper.cuh"
#include "norm/blend.cuh"
#include "norm/totals.cuh"

// Reads   totals
// Writes  moments  (samples, groups)
// Each block takes one sample. The kernel supports PDL.
template <typename R>
__global__ void totals_to_moments(Totals totals, Moments<R>* moments) {
  pdl_launch_dependents();
  pdl_wait();
  for (int g = threadIdx.x; g < totals.groups; g += blockDim.x)
    moments[size_t(blockIdx.x) * totals.groups + g] = totals.moments(blockIdx.x, g);
}

// Blends the scopes of SwitchableNorm's abs variant.
// Reads   planes   (samples, channels)
//         scopes   (5, channels): w_in, w_ln, w_bn, the running mean and the running variance
// Writes  blended  (samples, channels)
// Each block takes one sample. A layer has so few planes that every thread merges them all itself.
template <typename R>
__global__ void blend_scopes(const Moments<R>* __restrict__ planes, const R* __restrict__ scopes,
                             int channels, Moments<R>* __restrict__ blended) {
  planes += size_t(blockIdx.x) * channels;
  blended += size_t(blockIdx.x) * channels;
  Moments<R> layer{};
  for (int c = 0; c < channels; ++c) layer.merge(planes[c]);

  const auto row = [&](int k) { return Parameter<const R>{scopes + k * channels, 0, 1}; };
  const MixParams<const R> mix_params{{row(kInstance), row(kLayer), row(kBatch)}, kScopes};
  for (int c = threadIdx.x; c < channels; c += blockDim.x) {
    const MeanVar<R> batch{row(kScopes)(0, c), row(kScopes + 1)(0, c)};
    blended[c] = Blend<true, R>({mix_params, c}, planes[c], unbiased(layer), batch).moments();
  }
}

// Reads    frame    (groups)
//          weight   (1): this frame's weight in the moving average; 1 discards all earlier frames
// Updates  running  (groups), with a count of 1
// Each thread takes one group. The result is the moments of a mixture, so a shift in the mean
// widens the variance, and running moments that lag cannot blow up a frame's normalised values.
template <typename R>
__global__ void update_running_moments(const Moments<R>* __restrict__ frame,
                                       const R* __restrict__ weight, int groups,
                                       Moments<R>* __restrict__ running) {
  const int g = blockIdx.x * blockDim.x + threadIdx.x;
  if (g >= groups) return;

  const R decay = 1 - *weight;
  Moments<R> mixture = decay > 0 ? Moments<R>{decay, running[g].mean, decay * running[g].m2}
                                 : Moments<R>{};
  mixture.merge({*weight, frame[g].mean, *weight * frame[g].m2 / frame[g].count});
  running[g] = mixture;
}
