// GroupNorm with an activation. `group` is the channels in a group; InstanceNorm has one.
//
//   forward    gather_moments, merge_runs, normalise; or normalise_at_once
//   backward   gather_sums, pool_sums, differentiate

#include "norm/passes.cuh"

// Reads   x
//         moments  (samples, channels / group)
// Writes  y
// Threads as in sweep.cuh.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, 4)
    normalise(Plan plan, const T* x, const Moments<Real<T>>* moments, Divisor group,
              Style<Real<T>, P> style, T* y) {
  const Sweep<V, kChannelsLast> sweep(plan);
  write_output<Activation>(sweep, x, y, [&](int c) {
    wait_for_last_kernel();
    return style.affine(sweep.sample, c, moments[sweep.group(c, group)]);
  });
}

// The whole forward pass in one kernel, for groups small enough that a cluster can take each whole.
// A thread's first HELD steps wait for their statistics in registers, and any others in L2.
//
// Reads   x
// Writes  moments  (samples, channels / group)
//         y
// Threads as in sweep.cuh. A tile is whole groups, and its parts are the blocks of one cluster.
// May be launched early.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, kChannelsLast ? 3 : 4)
    normalise_at_once(Plan plan, const T* x, Moments<Real<T>>* moments, Divisor group,
                      Style<Real<T>, P> style, T* y) {
  using R = Real<T>;
  const Sweep<V, kChannelsLast> sweep(plan);
  const Cluster cluster{plan.parts};
  wait_for_last_kernel();

  LaneMoments<R, sweep.kOwn> mine{};
  const auto fetch = [&](int step) { return load<V>(x + sweep.offset(step)); };
  const auto held =
      sweep.template backwards<HELD>(fetch, [&](int, Vector<T, V> values) { mine.add(values); });

  // Fetched here, so that they arrive during the merges.
  const int channel = sweep.first_channel + min(int(threadIdx.x), sweep.channels - 1);
  const R gain = style.gain(sweep.sample, channel);
  const R shift = style.bias.get(sweep.sample, channel, R(0));

  __shared__ Moments<R> of_group[THREADS];
  const int groups = sweep.channels / group;
  sweep.merge_groups(mine, group, groups, [&](int g, Moments<R> m) { of_group[g] = m; });
  cluster.sync();

  const auto affine = sweep.for_own_channels([&](int c) {
    const Moments<R> m = merge_few<MAX_PARTS>(plan.parts, [&](int part) {
      return cluster.in_block(part, of_group)[threadIdx.x / group];
    });
    if (sweep.part == 0 && threadIdx.x % group == 0) moments[sweep.group(c, group)] = m;
    return Affine<R>{m.mean, gain * m.inverse_deviation(style.eps), shift};
  });
  cluster.arrive();
  sweep.forwards(held, fetch, [&](int step, Vector<T, V> values) {
    store<V>(y + sweep.offset(step),
             [&](int i) { return Activation::of(affine[sweep.own(i)](values[i])); });
  });
  cluster.wait();  // shared memory goes with its block, and others may still be reading ours
}

// Reads   partials        (samples, channels, parts)
//         moments         (samples, channels / group)
// Writes  pooled          (samples, channels / group): each group's sums, weighted by the gains
//         dweight, dbias  each a sum over `shared_by` samples: all of them, or one
// The first `group_blocks` blocks have a team for each group, the rest for each weight.
template <typename R, typename P>
__global__ void __launch_bounds__(THREADS)
    pool_sums(Team group_team, int group_blocks, Team weight_team, const Sums<R>* partials,
              int samples, int channels, int parts, const Moments<R>* moments, int group,
              Style<R, P> style, Sums<R>* pooled, Parameter<P> dweight, Parameter<P> dbias,
              int shared_by) {
  let_next_kernel_start();
  wait_for_last_kernel();
  const size_t planes = size_t(samples) * channels;

  if (blockIdx.x < group_blocks) {
    const size_t task = group_team.task(blockIdx.x), plane = task * group;
    const int n = plane / channels, c = plane % channels;
    const auto sums = group_team.merge(plane < planes ? group * parts : 0, [&](int i) {
      const Sums<R> part = partials[plane * parts + i];
      const R gain = style.gain(n, c + i / parts);
      return Sums<R>{gain * part.plain, gain * part.centred};
    });
    if (plane < planes && group_team.leads()) pooled[task] = sums;
  } else {
    const size_t task = weight_team.task(blockIdx.x - group_blocks);
    const int n = task / channels, c = task % channels;
    const bool active = task < planes / shared_by;
    const auto sums = weight_team.merge(active ? shared_by * parts : 0, [&](int i) {
      const size_t plane = task + size_t(i / parts) * channels;
      const Sums<R> part = partials[plane * parts + i % parts];
      const R r = moments[plane / group].inverse_deviation(style.eps);
      return Sums<R>{part.plain, part.centred * r};
    });
    if (active && weight_team.leads()) {
      dweight.set(n, c, sums.centred);
      dbias.set(n, c, sums.plain);
    }
  }
}

// Reads   x, dy
//         moments, pooled  (samples, channels / group)
// Writes  dx = r · (h − mean(h) − x̂ · mean(h · x̂)), with h = gain · g and r = 1 / deviation
// Threads as in sweep.cuh.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, 2)
    differentiate(Plan plan, const T* x, const T* dy, const Moments<Real<T>>* moments,
                  Divisor group, Style<Real<T>, P> style, const Sums<Real<T>>* pooled, T* dx) {
  using R = Real<T>;
  const Sweep<V, kChannelsLast> sweep(plan);
  write_gradient<Activation>(sweep, x, dy, dx, [&](int c) {
    wait_for_last_kernel();
    const Moments<R> m = moments[sweep.group(c, group)];
    const Sums<R> sums = pooled[sweep.group(c, group)];
    const R r = m.inverse_deviation(style.eps), each = -r / m.count;
    const Affine<R> z = style.affine(sweep.sample, c, m);
    return Slopes<R>{z, r * sums.centred * r * each, sums.plain * each};
  });
}
