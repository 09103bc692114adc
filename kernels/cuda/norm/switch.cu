// SwitchableNorm. All three scopes come from the moments of the planes, so x is gathered once.
//
//   forward    gather_moments, pool_scopes, switch_normalise; in training, track_batch
//   backward   gather_sums, pool_gradients, switch_differentiate
//
// The pooling kernels see the planes as a (samples, channels) table, and give a block to each of
// its lines: first the rows, which are the layer scope, then the columns, the batch scope.

#include "norm/blend.cuh"

// (samples, channels, parts), with so few parts that one thread may merge them.
template <typename State>
struct Partials {
  const State* states;
  int parts;

  __device__ State operator[](size_t plane) const {
    return merge_few<MAX_PARTS>(parts, [&](int i) { return states[plane * parts + i]; });
  }
};

// What the forward pass keeps for the backward.
template <typename R>
struct Table {
  Moments<R>* planes;
  Statistic<R>* lines;
  int samples, channels;

  __device__ size_t plane(int n, int c) const { return size_t(n) * channels + c; }

  template <bool kAbs>
  __device__ Blend<kAbs, R> blend(Shares<kAbs, R> shares, int n, int c) const {
    return {shares, planes[plane(n, c)], lines[n], lines[samples + c]};
  }
};

struct Line {
  bool is_row;
  int index, length;

  __device__ Line(int samples, int channels)
      : is_row(blockIdx.x < samples),
        index(is_row ? blockIdx.x : blockIdx.x - samples),
        length(is_row ? channels : samples) {}

  __device__ int sample(int i) const { return is_row ? index : i; }
  __device__ int channel(int i) const { return is_row ? i : index; }
};

// Reads   partials
//         running_mean, running_var  (channels): the batch scope, unless they are null
// Writes  table
//         batch  (2, channels): this batch's own means and variances
template <bool kAbs, typename R, typename P>
__global__ void __launch_bounds__(THREADS)
    pool_scopes(Partials<Moments<R>> partials, Parameter<P> running_mean,
                Parameter<P> running_var, Table<R> table, R* batch) {
  let_next_kernel_start();
  const Line line(table.samples, table.channels);
  const Team block{THREADS};
  wait_for_last_kernel();
  Statistic<R> pooled = of_members<kAbs>(block.merge(line.length, [&](int i) {
    const size_t plane = table.plane(line.sample(i), line.channel(i));
    const Moments<R> moments = partials[plane];
    if (line.is_row) table.planes[plane] = moments;
    return as_member<kAbs>(moments);
  }));
  if (!block.leads()) return;
  if (!line.is_row) {
    const int c = line.index;
    batch[c] = pooled.mean;
    batch[table.channels + c] = pooled.variance;
    pooled = {running_mean.get(0, c, pooled.mean), running_var.get(0, c, pooled.variance)};
  }
  table.lines[blockIdx.x] = pooled;
}

// Reads   x, table
// Writes  y
// Threads as in sweep.cuh.
template <typename T, int V, bool kChannelsLast, typename P, bool kAbs>
__global__ void __launch_bounds__(THREADS, 4)
    switch_normalise(Plan plan, const T* x, Table<Real<T>> table, Mixing<P> mixing,
                     Style<Real<T>, P> style, T* y) {
  const Sweep<V, kChannelsLast> sweep(plan);
  const int n = sweep.sample;
  write_output<Identity>(sweep, x, y, [&](int c) {
    const Shares<kAbs, Real<T>> shares(mixing, c);
    wait_for_last_kernel();
    return style.affine(n, c, table.blend(shares, n, c).moments());
  });
}

// Reads   batch  (2, channels)
// Writes  running_mean, running_var  (channels), moved towards it; or, if `sums`, with its first
//                                    and second moments added
// One thread a channel. May be launched early.
template <typename R, typename P, typename Q>
__global__ void __launch_bounds__(THREADS)
    track_batch(const R* batch, int channels, int sums, R momentum, Parameter<P> running_mean,
                Parameter<Q> running_var) {
  const int c = blockIdx.x * THREADS + threadIdx.x;
  wait_for_last_kernel();
  if (c >= channels) return;
  const R mean = batch[c], variance = batch[channels + c];
  const R old_mean = R(running_mean(0, c)), old_variance = R(running_var(0, c));
  const R kept = sums ? 1 : momentum, taken = sums ? 1 : 1 - momentum;
  running_mean.set(0, c, kept * old_mean + taken * mean);
  running_var.set(0, c, kept * old_variance + taken * (sums ? variance + mean * mean : variance));
}

// From a plane's sums to the gradients of its style and of its blended statistic.
template <typename R>
struct PlaneGradient {
  R weight, bias, scale;
  Statistic<R> blended;

  template <bool kAbs, typename P>
  __device__ PlaneGradient(const Blend<kAbs, R>& blend, Sums<R> sums, const Style<R, P>& style,
                           int n, int c) {
    const R r = blend.moments().inverse_deviation(style.eps);
    bias = sums.plain;
    weight = r * (sums.centred + (blend.scope[kInstance].mean - blend.blended.mean) * sums.plain);
    scale = style.gain(n, c) * r;
    blended = {-scale * bias, -scale * r * weight / 2};
  }
};

template <typename R>
struct LineGradient {
  Statistic<R> own, style, mixing[kScopes];  // `style` is the weight's, then the bias's

  __device__ void merge(const LineGradient& other) {
    const auto add = [](Statistic<R>& to, Statistic<R> more) {
      to = {to.mean + more.mean, to.variance + more.variance};
    };
    add(own, other.own);
    add(style, other.style);
    for (int k = 0; k < kScopes; ++k) add(mixing[k], other.mixing[k]);
  }
};

// Reads   partials, table
// Writes  dlines          as table.lines; zero for columns if they were not this batch's own
//         dweight, dbias  (samples, channels) if `per_sample`, or else (channels)
//         dmixing         abs: (scopes, channels). softmax: (2, scopes, channels), to be summed
template <bool kAbs, typename R, typename P>
__global__ void __launch_bounds__(THREADS)
    pool_gradients(Partials<Sums<R>> partials, Table<R> table, Mixing<P> mixing,
                   Style<R, P> style, int own_batch, int per_sample, Statistic<R>* dlines,
                   Parameter<P> dweight, Parameter<P> dbias, R* dmixing) {
  let_next_kernel_start();
  const Line line(table.samples, table.channels);
  const Team block{THREADS};
  wait_for_last_kernel();
  const auto total = block.merge(line.length, [&](int i) {
    const int n = line.sample(i), c = line.channel(i);
    const auto blend = table.blend(Shares<kAbs, R>(mixing, c), n, c);
    const PlaneGradient<R> d(blend, partials[table.plane(n, c)], style, n, c);
    if (per_sample && line.is_row) {
      dweight.set(n, c, d.weight);
      dbias.set(n, c, d.bias);
    }
    LineGradient<R> result{line.is_row ? blend.to_scope(kLayer, d.blended)
                                       : blend.to_scope(kBatch, d.blended),
                           {d.weight, d.bias}};
    for (int k = 0; k < kScopes; ++k) result.mixing[k] = blend.to_weights(k, d.blended);
    return result;
  });
  if (!block.leads()) return;
  dlines[blockIdx.x] = line.is_row || own_batch ? total.own : Statistic<R>{};
  if (line.is_row) return;

  const int c = line.index;
  if (!per_sample) {
    dweight.set(0, c, total.style.mean);
    dbias.set(0, c, total.style.variance);
  }
  for (int k = 0; k < kScopes; ++k) {
    const auto [of_mean, of_variance] = total.mixing[k];
    dmixing[k * table.channels + c] = kAbs ? of_mean + of_variance : of_mean;
    if (!kAbs) dmixing[(kScopes + k) * table.channels + c] = of_variance;
  }
}

// Reads   x, dy, partials, table, dlines
// Writes  dx
// Threads as in sweep.cuh.
template <typename T, int V, bool kChannelsLast, typename P, bool kAbs>
__global__ void __launch_bounds__(THREADS, 2)
    switch_differentiate(Plan plan, const T* x, const T* dy, Partials<Sums<Real<T>>> partials,
                         Table<Real<T>> table, Mixing<P> mixing, Style<Real<T>, P> style,
                         const Statistic<Real<T>>* dlines, T* dx) {
  using R = Real<T>;
  const Sweep<V, kChannelsLast> sweep(plan);
  const int n = sweep.sample;
  write_gradient<Identity>(sweep, x, dy, dx, [&](int c) {
    const auto blend = table.blend(Shares<kAbs, R>(mixing, c), n, c);
    wait_for_last_kernel();
    const PlaneGradient<R> d(blend, partials[sweep.plane(c)], style, n, c);
    const R pixels = plan.pixels, mean = blend.scope[kInstance].mean;

    // The gradient of the plane's own statistic: directly, and as a member of its two lines.
    Statistic<R> own = blend.to_scope(kInstance, d.blended);
    const auto add_line = [&](Scope scope, Statistic<R> dline, R members) {
      const R of_variance = kAbs ? (pixels - 1) / (members * pixels - 1) : 1 / members;
      const R of_offset = kAbs ? pixels / (members * pixels - 1) : 1 / members;
      own.mean += dline.mean / members;
      own.mean += 2 * of_offset * (mean - blend.scope[scope].mean) * dline.variance;
      own.variance += of_variance * dline.variance;
    };
    add_line(kLayer, dlines[n], table.channels);
    add_line(kBatch, dlines[table.samples + c], table.samples);
    return Slopes<R>{{mean, d.scale, 0}, 2 * own.variance / (pixels - 1), own.mean / pixels};
  });
}
