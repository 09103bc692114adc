// SwitchableNorm. All three scopes come from the moments of the planes, so x is reduced only once.
//
//   forward    reduce_moments, pool_scopes, switch_normalise; in training, update_running_stats
//   backward   reduce_grad_sums, pool_gradients, switch_input_gradient
//
// The pooling kernels treat the planes as a (samples, channels) matrix. They have a block for each
// row (the layer scope), followed by a block for each column (the batch scope).

#include "norm/blend.cuh"

// Partial states (samples, channels, parts), with so few parts that one thread can merge them.
template <typename State>
struct Partials {
  const State* states;
  int parts;

  __device__ State operator[](size_t plane) const {
    return merge_tree<MAX_PARTS>(parts, [&](int i) { return states[plane * parts + i]; });
  }
};

// The statistics that the forward pass saves for the backward pass.
template <typename R>
struct ScopeStats {
  Moments<R>* planes;
  MeanVar<R>* pooled;  // of each row, then of each column
  int samples, channels;

  __device__ size_t plane(int n, int c) const { return size_t(n) * channels + c; }

  template <bool kAbs>
  __device__ Blend<kAbs, R> blend(MixWeights<kAbs, R> mix, int n, int c) const {
    return {mix, planes[plane(n, c)], pooled[n], pooled[samples + c]};
  }
};

// The row or column of planes that this block pools.
struct PooledScope {
  bool is_row;
  int index, length;

  __device__ PooledScope(int samples, int channels)
      : is_row(blockIdx.x < samples),
        index(is_row ? blockIdx.x : blockIdx.x - samples),
        length(is_row ? channels : samples) {}

  __device__ int sample(int i) const { return is_row ? index : i; }
  __device__ int channel(int i) const { return is_row ? i : index; }
};

// Reads   partials
//         running_mean, running_var  (channels): the batch scope, unless they are null
// Writes  stats
//         batch  (2, channels): this batch's own means and variances
template <bool kAbs, typename R, typename P>
__global__ void __launch_bounds__(THREADS)
    pool_scopes(Partials<Moments<R>> partials, Parameter<P> running_mean,
                Parameter<P> running_var, ScopeStats<R> stats, R* batch) {
  pdl_launch_dependents();
  const PooledScope scope(stats.samples, stats.channels);
  const ReduceGroup block{THREADS};
  pdl_wait();
  MeanVar<R> pooled = pooled_statistic<kAbs>(block.reduce(scope.length, [&](int i) {
    const size_t plane = stats.plane(scope.sample(i), scope.channel(i));
    const Moments<R> moments = partials[plane];
    if (scope.is_row) stats.planes[plane] = moments;
    return pooling_input<kAbs>(moments);
  }));
  if (!block.is_leader()) return;
  if (!scope.is_row) {
    const int c = scope.index;
    batch[c] = pooled.mean;
    batch[stats.channels + c] = pooled.variance;
    pooled = {running_mean.get(0, c, pooled.mean), running_var.get(0, c, pooled.variance)};
  }
  stats.pooled[blockIdx.x] = pooled;
}

// Reads   x, stats
// Writes  y
// Threads are mapped as in thread_map.cuh.
template <typename T, int V, bool kChannelsLast, typename P, bool kAbs>
__global__ void __launch_bounds__(THREADS, 4)
    switch_normalise(LaunchConfig config, const T* x, ScopeStats<Real<T>> stats,
                     MixParams<P> mix_params, AffineParams<Real<T>, P> params, T* y) {
  const ThreadMap<V, kChannelsLast> threads(config);
  const int n = threads.sample;
  write_output(threads, x, y, Identity{}, [&](int c) {
    const MixWeights<kAbs, Real<T>> mix(mix_params, c);
    pdl_wait();
    return params.affine(n, c, stats.blend(mix, n, c).moments());
  });
}

// Reads   batch  (2, channels)
// Writes  running_mean, running_var  (channels), moved towards `batch`; or, if `accumulate`, with
//                                    the batch's first and second moments added
// Each thread takes one channel. The kernel supports PDL.
template <typename R, typename P, typename Q>
__global__ void __launch_bounds__(THREADS)
    update_running_stats(const R* batch, int channels, int accumulate, R momentum,
                         Parameter<P> running_mean, Parameter<Q> running_var) {
  const int c = blockIdx.x * THREADS + threadIdx.x;
  pdl_wait();
  if (c >= channels) return;
  const R mean = batch[c], variance = batch[channels + c];
  const R old_mean = R(running_mean(0, c)), old_variance = R(running_var(0, c));
  const R old_weight = accumulate ? 1 : momentum, new_weight = accumulate ? 1 : 1 - momentum;
  running_mean.set(0, c, old_weight * old_mean + new_weight * mean);
  running_var.set(0, c, old_weight * old_variance +
                            new_weight * (accumulate ? variance + mean * mean : variance));
}

// The gradients of a plane's weight, bias and blended statistic, computed from its Sums.
template <typename R>
struct PlaneGradient {
  R weight, bias, scale;
  MeanVar<R> blended;

  template <bool kAbs, typename P>
  __device__ PlaneGradient(const Blend<kAbs, R>& blend, Sums<R> sums,
                           const AffineParams<R, P>& params, int n, int c) {
    const R r = blend.moments().rstd(params.eps);
    bias = sums.sum_g;
    weight = r * (sums.sum_g_xmu + (blend.scope[kInstance].mean - blend.blended.mean) * sums.sum_g);
    scale = params.gamma(n, c) * r;
    blended = {-scale * bias, -scale * r * weight / 2};
  }
};

template <typename R>
struct ScopeGradient {
  MeanVar<R> statistic, affine, mix[kScopes];  // `affine` holds dweight, then dbias.

  __device__ void merge(const ScopeGradient& other) {
    const auto add = [](MeanVar<R>& to, MeanVar<R> more) {
      to = {to.mean + more.mean, to.variance + more.variance};
    };
    add(statistic, other.statistic);
    add(affine, other.affine);
    for (int k = 0; k < kScopes; ++k) add(mix[k], other.mix[k]);
  }
};

// Reads   partials, stats
// Writes  dpooled         like stats.pooled; zero for the columns unless `uses_batch_stats`
//         dweight, dbias  (samples, channels) if `per_sample`, or else (channels)
//         dmix            abs: (scopes, channels). softmax: (2, scopes, channels), to be summed
template <bool kAbs, typename R, typename P>
__global__ void __launch_bounds__(THREADS)
    pool_gradients(Partials<Sums<R>> partials, ScopeStats<R> stats, MixParams<P> mix_params,
                   AffineParams<R, P> params, int uses_batch_stats, int per_sample,
                   MeanVar<R>* dpooled, Parameter<P> dweight, Parameter<P> dbias, R* dmix) {
  pdl_launch_dependents();
  const PooledScope scope(stats.samples, stats.channels);
  const ReduceGroup block{THREADS};
  pdl_wait();
  const auto total = block.reduce(scope.length, [&](int i) {
    const int n = scope.sample(i), c = scope.channel(i);
    const auto blend = stats.blend(MixWeights<kAbs, R>(mix_params, c), n, c);
    const PlaneGradient<R> d(blend, partials[stats.plane(n, c)], params, n, c);
    if (per_sample && scope.is_row) {
      dweight.set(n, c, d.weight);
      dbias.set(n, c, d.bias);
    }
    ScopeGradient<R> result{scope.is_row ? blend.scope_gradient(kLayer, d.blended)
                                         : blend.scope_gradient(kBatch, d.blended),
                            {d.weight, d.bias}};
    for (int k = 0; k < kScopes; ++k) result.mix[k] = blend.weight_gradient(k, d.blended);
    return result;
  });
  if (!block.is_leader()) return;
  dpooled[blockIdx.x] = scope.is_row || uses_batch_stats ? total.statistic : MeanVar<R>{};
  if (scope.is_row) return;

  const int c = scope.index;
  if (!per_sample) {
    dweight.set(0, c, total.affine.mean);
    dbias.set(0, c, total.affine.variance);
  }
  for (int k = 0; k < kScopes; ++k) {
    const auto [dmean, dvariance] = total.mix[k];
    dmix[k * stats.channels + c] = kAbs ? dmean + dvariance : dmean;
    if (!kAbs) dmix[(kScopes + k) * stats.channels + c] = dvariance;
  }
}

// Reads   x, dy, partials, stats, dpooled
// Writes  dx
// Threads are mapped as in thread_map.cuh.
template <typename T, int V, bool kChannelsLast, typename P, bool kAbs>
__global__ void __launch_bounds__(THREADS, 2)
    switch_input_gradient(LaunchConfig config, const T* x, const T* dy,
                          Partials<Sums<Real<T>>> partials, ScopeStats<Real<T>> stats,
                          MixParams<P> mix_params, AffineParams<Real<T>, P> params,
                          const MeanVar<Real<T>>* dpooled, T* dx) {
  using R = Real<T>;
  const ThreadMap<V, kChannelsLast> threads(config);
  const int n = threads.sample;
  write_input_gradient(threads, x, dy, dx, Identity{}, [&](int c) {
    const auto blend = stats.blend(MixWeights<kAbs, R>(mix_params, c), n, c);
    pdl_wait();
    const PlaneGradient<R> d(blend, partials[threads.plane(c)], params, n, c);
    const R pixels = config.pixels, mean = blend.scope[kInstance].mean;

    // The gradient of the plane's own statistic has a direct term, and one each through the layer
    // and batch scopes.
    MeanVar<R> dplane = blend.scope_gradient(kInstance, d.blended);
    const auto add_scope = [&](Scope scope, MeanVar<R> dscope, R members) {
      const R variance_factor = kAbs ? (pixels - 1) / (members * pixels - 1) : 1 / members;
      const R offset_factor = kAbs ? pixels / (members * pixels - 1) : 1 / members;
      dplane.mean += dscope.mean / members;
      dplane.mean += 2 * offset_factor * (mean - blend.scope[scope].mean) * dscope.variance;
      dplane.variance += variance_factor * dscope.variance;
    };
    add_scope(kLayer, dpooled[n], stats.channels);
    add_scope(kBatch, dpooled[stats.samples + c], stats.samples);
    return GradCoefficients<R>{
        {mean, d.scale, 0}, 2 * dplane.variance / (pixels - 1), dplane.mean / pixels};
  });
}
