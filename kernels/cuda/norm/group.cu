// GroupNorm with a fused activation. A group has `group_size` channels; InstanceNorm's has one.
//
//   forward    reduce_moments, merge_partials, normalise; or normalise_single_pass
//   backward   reduce_grad_sums, pool_sums, input_gradient

#include "norm/passes.cuh"

// Reads   x
//         moments  (samples, channels / group_size)
// Writes  y
// Threads are mapped as in thread_map.cuh.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, 4)
    normalise(LaunchConfig config, const T* x, const Moments<Real<T>>* moments, Divisor group_size,
              AffineParams<Real<T>, P> params, Activation activation, T* y) {
  const ThreadMap<V, kChannelsLast> threads(config);
  write_output(threads, x, y, activation, [&](int c) {
    pdl_wait();
    return params.affine(threads.sample, c, moments[threads.group(c, group_size)]);
  });
}

// The whole forward pass in one kernel, for groups small enough that each fits in one cluster.
// Until the moments are known, a thread's first REGISTER_STEPS steps stay in registers, and any
// others in L2.
//
// Reads   x
// Writes  moments  (samples, channels / group_size)
//         y
// Threads are mapped as in thread_map.cuh. A tile consists of whole groups, and its parts are the
// blocks of one cluster. The kernel supports PDL.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, kChannelsLast ? 3 : 4)
    normalise_single_pass(LaunchConfig config, const T* x, Moments<Real<T>>* moments,
                          Divisor group_size, AffineParams<Real<T>, P> params,
                          Activation activation, T* y) {
  using R = Real<T>;
  const ThreadMap<V, kChannelsLast> threads(config);
  const Cluster cluster{config.parts};
  pdl_wait();

  ThreadMoments<R, threads.kThreadChannels> thread_moments{};
  const auto fetch = [&](int step) { return load<V>(x + threads.offset(step)); };
  const auto in_registers = threads.template for_each_reverse<REGISTER_STEPS>(
      fetch, [&](int, Vector<T, V> values) { thread_moments.add(values); });

  // The weight and bias are loaded here, so that the merges hide their latency.
  const int channel = threads.first_channel + min(int(threadIdx.x), threads.channels - 1);
  const R gamma = params.gamma(threads.sample, channel);
  const R beta = params.bias.get(threads.sample, channel, R(0));

  __shared__ Moments<R> group_moments[THREADS];
  const int groups = threads.channels / group_size;
  threads.merge_groups(thread_moments, group_size, groups,
                       [&](int g, Moments<R> m) { group_moments[g] = m; });
  cluster.sync();

  const auto affine = threads.per_channel([&](int c) {
    const Moments<R> m = merge_tree<MAX_PARTS>(config.parts, [&](int part) {
      return cluster.map_shared_rank(part, group_moments)[threadIdx.x / group_size];
    });
    if (threads.part == 0 && threadIdx.x % group_size == 0)
      moments[threads.group(c, group_size)] = m;
    return Affine<R>{m.mean, gamma * m.rstd(params.eps), beta};
  });
  cluster.arrive();
  threads.for_each_forward(in_registers, fetch, [&](int step, Vector<T, V> values) {
    store<V>(y + threads.offset(step),
             [&](int i) { return activation.forward(affine[threads.channel_of(i)](values[i])); });
  });
  cluster.wait();  // A block must not exit while others may still be reading its shared memory.
}

// Reads   partials        (samples, channels, parts)
//         moments         (samples, channels / group_size)
// Writes  pooled          (samples, channels / group_size): each group's sums, weighted by gamma
//         dweight, dbias  each a sum over `shared_by` samples: all of them, or one
// The first `group_blocks` blocks have a ReduceGroup for each group, the rest for each weight.
template <typename R, typename P>
__global__ void __launch_bounds__(THREADS)
    pool_sums(ReduceGroup group_reducer, int group_blocks, ReduceGroup weight_reducer,
              const Sums<R>* partials, int samples, int channels, int parts,
              const Moments<R>* moments, int group_size, AffineParams<R, P> params, Sums<R>* pooled,
              Parameter<P> dweight, Parameter<P> dbias, int shared_by) {
  pdl_launch_dependents();
  pdl_wait();
  const size_t planes = size_t(samples) * channels;

  if (blockIdx.x < group_blocks) {
    const size_t task = group_reducer.task(blockIdx.x), plane = task * group_size;
    const int n = plane / channels, c = plane % channels;
    const auto sums = group_reducer.reduce(plane < planes ? group_size * parts : 0, [&](int i) {
      const Sums<R> part = partials[plane * parts + i];
      const R gamma = params.gamma(n, c + i / parts);
      return Sums<R>{gamma * part.sum_g, gamma * part.sum_g_xmu};
    });
    if (plane < planes && group_reducer.is_leader()) pooled[task] = sums;
  } else {
    const size_t task = weight_reducer.task(blockIdx.x - group_blocks);
    const int n = task / channels, c = task % channels;
    const bool active = task < planes / shared_by;
    const auto sums = weight_reducer.reduce(active ? shared_by * parts : 0, [&](int i) {
      const size_t plane = task + size_t(i / parts) * channels;
      const Sums<R> part = partials[plane * parts + i % parts];
      const R r = moments[plane / group_size].rstd(params.eps);
      return Sums<R>{part.sum_g, part.sum_g_xmu * r};
    });
    if (active && weight_reducer.is_leader()) {
      dweight.set(n, c, sums.sum_g_xmu);
      dbias.set(n, c, sums.sum_g);
    }
  }
}

// Reads   x, dy
//         moments, pooled  (samples, channels / group_size)
// Writes  dx = r · (h − mean(h) − x̂ · mean(h · x̂)), with h = gamma · g and r = rstd
// Threads are mapped as in thread_map.cuh.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, 2)
    input_gradient(LaunchConfig config, const T* x, const T* dy, const Moments<Real<T>>* moments,
                   Divisor group_size, AffineParams<Real<T>, P> params, Activation activation,
                   const Sums<Real<T>>* pooled, T* dx) {
  using R = Real<T>;
  const ThreadMap<V, kChannelsLast> threads(config);
  write_input_gradient(threads, x, dy, dx, activation, [&](int c) {
    pdl_wait();
    const Moments<R> m = moments[threads.group(c, group_size)];
    const Sums<R> sums = pooled[threads.group(c, group_size)];
    const R r = m.rstd(params.eps), factor = -r / m.count;
    const Affine<R> z = params.affine(threads.sample, c, m);
    return GradCoefficients<R>{z, r * sums.sum_g_xmu * r * factor, sums.sum_g * factor};
  });
}
