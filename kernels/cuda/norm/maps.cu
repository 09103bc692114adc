// The norm between two convolutions of the engine, on maps that are padded and cut into blocks
// (layout.cuh). merge_partials runs between these two kernels, and sometimes those of moments.cu.

#include "common/layout.cuh"
#include "norm/passes.cuh"

// Reads   x         (samples, slots, channels), skipping slots that are outside the map
// Writes  partials  (samples, channels, parts)
// Threads are mapped as in thread_map.cuh.
template <typename T, int V, int kBlock>
__global__ void __launch_bounds__(THREADS, 4)
    reduce_map_moments(LaunchConfig config, const T* __restrict__ x, Layout<kBlock> layout,
                       Moments<float>* partials) {
  pdl_launch_dependents();
  const ThreadMap<V, true> threads(config);
  ThreadMoments<float, V> moments{};
  threads.template for_each_reverse<kInFlight>(
      [&](int step) { return load<V>(x + threads.offset(step)); },
      [&](int step, Vector<T, V> values) {
        if (layout.contains(layout.pixel(threads.slot(step)))) moments.add(values);
      });
  threads.write_partials(moments, partials);
}

// Reads   x        (samples, from.slots, channels)
//         moments  (samples, channels / group_size), from any reduction or blend
//         skip     (samples, skip_layout.slots, channels), if kAddsSkip
// Writes  y        (samples, to.slots, channels) = activation(normalised x) + skip, border included
// Threads are mapped as in thread_map.cuh, over the slots of y. Each loads the pixel that belongs
// in its slot, so that padding and re-ordering for the next convolution need no pass of their own.
template <typename T, int V, typename Activation, int kFrom, int kTo, bool kAddsSkip>
__global__ void __launch_bounds__(THREADS, 4)
    normalise_map(LaunchConfig config, const T* x, Layout<kFrom> from,
                  const Moments<float>* moments, Divisor group_size,
                  AffineParams<float, float> params, const T* skip, Layout<1> skip_layout,
                  T* __restrict__ y, Layout<kTo> to) {
  const ThreadMap<V, true> threads(config);
  const auto in = from.sample(x, threads.sample, config.channels, threads.channel());
  const auto residual =
      skip_layout.sample(skip, threads.sample, config.channels, threads.channel());
  const auto out = to.sample(y, threads.sample, config.channels, threads.channel());
  const auto fetch = [&](int step) {
    const Pixel pixel = to.source(threads.slot(step));
    VectorPair<T, V> pair{load<V>(in[from.slot(pixel)])};
    if constexpr (kAddsSkip) pair.other = load<V>(residual[skip_layout.slot(pixel)]);
    return pair;
  };

  pdl_wait();  // x too may be incomplete, if its convolution computed the moments.
  // With a skip each step takes two loads, so half as many steps use the same number of registers.
  const auto first = threads.template fetch_steps<kAddsSkip ? kInFlight / 2 : kInFlight>(0, fetch);
  const auto affine = threads.per_channel([&](int c) {
    return params.affine(threads.sample, c, moments[threads.group(c, group_size)]);
  });
  threads.for_each_forward(first, fetch, [&](int step, VectorPair<T, V> pair) {
    store<V>(out[threads.slot(step)], [&](int i) {
      const float value = Activation::forward(affine[i](pair.x[i]));
      return kAddsSkip ? value + pair.other[i] : value;
    });
  });
}
