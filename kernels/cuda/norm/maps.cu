// The norms between two convolutions of the engine, on maps that are padded and cut into blocks
// (layout.cuh). merge_runs comes between the two kernels, and at times those of moments.cu.

#include "common/layout.cuh"
#include "norm/passes.cuh"

// Reads   x         (samples, slots, channels), skipping slots that are outside the map
// Writes  partials  (samples, channels, parts)
// Threads as in sweep.cuh.
template <typename T, int V, int kBlock>
__global__ void __launch_bounds__(THREADS, 4)
    gather_map(Plan plan, const T* __restrict__ x, Layout<kBlock> layout,
               Moments<float>* partials) {
  let_next_kernel_start();
  const Sweep<V, true> sweep(plan);
  LaneMoments<float, V> moments{};
  sweep.template backwards<kInFlight>(
      [&](int step) { return load<V>(x + sweep.offset(step)); },
      [&](int step, Vector<T, V> values) {
        if (layout.contains(layout.pixel(sweep.slot(step)))) moments.add(values);
      });
  sweep.write_partials(moments, partials);
}

// Reads   x        (samples, from.slots, channels)
//         moments  (samples, channels / group), wherever they came from
//         skip     (samples, skip_layout.slots, channels), if kAddsSkip
// Writes  y        (samples, to.slots, channels) = activation(normalised x) + skip, border included
// Threads as in sweep.cuh, over the slots of y. Each fetches the pixel that belongs there, so that
// padding and re-ordering for the next convolution cost no pass of their own.
template <typename T, int V, typename Activation, int kFrom, int kTo, bool kAddsSkip>
__global__ void __launch_bounds__(THREADS, 4)
    normalise_map(Plan plan, const T* x, Layout<kFrom> from,
                  const Moments<float>* moments, Divisor group, Style<float, float> style,
                  const T* skip, Layout<1> skip_layout, T* __restrict__ y,
                  Layout<kTo> to) {
  const Sweep<V, true> sweep(plan);
  const auto in = from.sample(x, sweep.sample, plan.channels, sweep.channel());
  const auto added = skip_layout.sample(skip, sweep.sample, plan.channels, sweep.channel());
  const auto out = to.sample(y, sweep.sample, plan.channels, sweep.channel());
  const auto fetch = [&](int step) {
    const Pixel pixel = to.source(sweep.slot(step));
    Pair<T, V> pair{load<V>(in[from.slot(pixel)])};
    if constexpr (kAddsSkip) pair.other = load<V>(added[skip_layout.slot(pixel)]);
    return pair;
  };

  wait_for_last_kernel();  // x too may be unfinished, if its convolution gathered the moments
  // With a skip each step takes two loads, so half as many steps keep the registers the same.
  const auto first = sweep.template fetch_from<kAddsSkip ? kInFlight / 2 : kInFlight>(0, fetch);
  const auto affine = sweep.for_own_channels(
      [&](int c) { return style.affine(sweep.sample, c, moments[sweep.group(c, group)]); });
  sweep.forwards(first, fetch, [&](int step, Pair<T, V> pair) {
    store<V>(out[sweep.slot(step)], [&](int i) {
      const float value = Activation::of(affine[i](pair.x[i]));
      return kAddsSkip ? value + pair.other[i] : value;
    });
  });
}
