// The first pass of every norm, forward and backward: one state for each part of each plane.

#include "norm/passes.cuh"

// Reads   x
// Writes  partials  (samples, channels, parts)
// Threads as in sweep.cuh.
template <typename T, int V, bool kChannelsLast>
__global__ void __launch_bounds__(THREADS, 4)
    gather_moments(Plan plan, const T* __restrict__ x, Moments<Real<T>>* partials) {
  let_next_kernel_start();
  const Sweep<V, kChannelsLast> sweep(plan);
  LaneMoments<Real<T>, sweep.kOwn> moments{};
  sweep.template backwards<kInFlight>([&](int step) { return load<V>(x + sweep.offset(step)); },
                                      [&](int, Vector<T, V> values) { moments.add(values); });
  sweep.write_partials(moments, partials);
}

// Reads   x, dy
//         moments   (samples, channels / group), as the forward pass found them
// Writes  partials  (samples, channels, parts)
// Threads as in sweep.cuh. The activation's input is worked out again, which spares saving it.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, 2)
    gather_sums(Plan plan, const T* __restrict__ x, const T* __restrict__ dy,
                const Moments<Real<T>>* moments, Divisor group, Style<Real<T>, P> style,
                Sums<Real<T>>* partials) {
  let_next_kernel_start();
  const Sweep<V, kChannelsLast> sweep(plan);
  const auto affine = sweep.for_own_channels(
      [&](int c) { return style.affine(sweep.sample, c, moments[sweep.group(c, group)]); });

  Array<Sums<Real<T>>, sweep.kOwn> sums{};
  sweep.template backwards<kInFlight>(
      [&](int step) {
        return Pair<T, V>{load<V>(x + sweep.offset(step)), load<V>(dy + sweep.offset(step))};
      },
      [&](int, Pair<T, V> pair) {
#pragma unroll
        for (int i = 0; i < V; ++i) {
          const auto z = affine[sweep.own(i)];
          const auto g = Activation::back(z(pair.x[i]), pair.other[i]);
          sums[sweep.own(i)].merge({g, g * (pair.x[i] - z.mean)});
        }
      });
  sweep.write_partials(sums, partials);
}

// Reads   states  (runs, length): the parts of a plane, or of all the planes of a group
// Writes  merged  (runs)
// One team a run. May be launched early.
template <typename State>
__global__ void __launch_bounds__(THREADS)
    merge_runs(Team team, const State* states, long long runs, int length, State* merged) {
  let_next_kernel_start();
  const size_t run = team.task(blockIdx.x);
  wait_for_last_kernel();
  const State state =
      team.merge(run < runs ? length : 0, [&](int i) { return states[run * length + i]; });
  if (run < runs && team.leads()) merged[run] = state;
}
