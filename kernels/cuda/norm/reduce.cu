// The first pass of every norm, forward and backward. It gives a state for each part of each plane.

#include "norm/passes.cuh"

// Reads   x
// Writes  partials  (samples, channels, parts)
// Threads are mapped as in thread_map.cuh.
template <typename T, int V, bool kChannelsLast>
__global__ void __launch_bounds__(THREADS, 4)
    reduce_moments(LaunchConfig config, const T* __restrict__ x, Moments<Real<T>>* partials) {
  pdl_launch_dependents();
  const ThreadMap<V, kChannelsLast> threads(config);
  ThreadMoments<Real<T>, threads.kThreadChannels> moments{};
  threads.template for_each_reverse<kInFlight>(
      [&](int step) { return load<V>(x + threads.offset(step)); },
      [&](int, Vector<T, V> values) { moments.add(values); });
  threads.write_partials(moments, partials);
}

// Reads   x, dy
//         moments   (samples, channels / group_size), saved by the forward pass
// Writes  partials  (samples, channels, parts)
// Threads are mapped as in thread_map.cuh. The activation's input is recomputed rather than saved.
template <typename T, int V, bool kChannelsLast, typename P, typename Activation>
__global__ void __launch_bounds__(THREADS, 2)
    reduce_grad_sums(LaunchConfig config, const T* __restrict__ x, const T* __restrict__ dy,
                     const Moments<Real<T>>* moments, Divisor group_size,
                     AffineParams<Real<T>, P> params, Activation activation,
                     Sums<Real<T>>* partials) {
  pdl_launch_dependents();
  const ThreadMap<V, kChannelsLast> threads(config);
  const auto affine = threads.per_channel([&](int c) {
    return params.affine(threads.sample, c, moments[threads.group(c, group_size)]);
  });

  Array<Sums<Real<T>>, threads.kThreadChannels> sums{};
  threads.template for_each_reverse<kInFlight>(
      [&](int step) {
        return VectorPair<T, V>{load<V>(x + threads.offset(step)),
                                load<V>(dy + threads.offset(step))};
      },
      [&](int, VectorPair<T, V> pair) {
#pragma unroll
        for (int i = 0; i < V; ++i) {
          const auto z = affine[threads.channel_of(i)];
          const auto g = activation.backward(z(pair.x[i]), pair.other[i]);
          sums[threads.channel_of(i)].merge({g, g * (pair.x[i] - z.mean)});
        }
      });
  threads.write_partials(sums, partials);
}

// Reads   states  (segments, length): the parts of a plane, or of all the planes of a group
// Writes  merged  (segments)
// Each ReduceGroup merges one segment. The kernel supports PDL.
template <typename State>
__global__ void __launch_bounds__(THREADS)
    merge_partials(ReduceGroup reducer, const State* states, long long segments, int length,
                   State* merged) {
  pdl_launch_dependents();
  const size_t segment = reducer.task(blockIdx.x);
  pdl_wait();
  const State state = reducer.reduce(segment < segments ? length : 0,
                                     [&](int i) { return states[segment * length + i]; });
  if (segment < segments && reducer.is_leader()) merged[segment] = state;
}
