// The two passes of every norm. PyTorch pools the moments between them. A tensor is either planar
// (contiguous, viewed with a height of 1) or channels-last.

#include "common/jobs.h"
#include "common/source.h"

// Writes  partials  (samples, parts, 3, channels): count, mean and M2, zeroed by the caller
// A job is one part of a plane, or of all a sample's pixels.
template <typename R>
struct ReduceMoments {
  TensorView<const R> x;
  R* partials;
  Size parts;

  static constexpr Size kPlaneBatch = 2048, kPixelBatch = 32;  // small enough to stay in L1

  bool planar() const { return x.column_stride == 1; }
  Size jobs() const { return x.samples * parts * (planar() ? x.channels : 1); }

  void work(Jobs jobs) const {
    for (Size job; jobs.take(job);) {
      const Size outer = job / parts, n = planar() ? outer / x.channels : outer;
      const Part part(job % parts, parts, x.pixels());
      R* moments = partials + (n * parts + job % parts) * 3 * x.channels;
      if (planar()) {
        reduce_plane(x.at(n, outer % x.channels), part, moments + outer % x.channels);
      } else {
        reduce_pixels(n, part, moments);
      }
    }
  }

  void reduce_plane(const R* plane, Part part, R* moments) const {
    R mean = plane[part.begin], m2 = 0;
    for (Size first = part.begin; first < part.end; first += kPlaneBatch) {
      const Size length = min(kPlaneBatch, part.end - first);
      // The first value may be far from the rest, so the first batch is shifted by its own mean.
      if (first == part.begin) mean += sums_about(mean, plane + first, length).sum / length;
      sums_about(mean, plane + first, length)
          .merge_into(&mean, &m2, R(first + length - part.begin));
    }
    moments[0] = part.end - part.begin;
    moments[x.channels] = mean;
    moments[2 * x.channels] = m2;
  }

  static ShiftedSums<R> sums_about(R mean, const R* values, Size length) {
    constexpr int kAccumulators = 2, kStep = kAccumulators * kLanes<R>;
    ShiftedSums<Vector<R>> acc[kAccumulators] = {{mean - Vector<R>{}}, {mean - Vector<R>{}}};
    ShiftedSums<R> sums{mean};
    Size i = 0;
    for (; i + kStep <= length; i += kStep)
      for (int k = 0; k < kAccumulators; ++k)
        acc[k].add(load<Vector<R>>(values + i + k * kLanes<R>));
    for (; i < length; ++i) sums.add(values[i]);
    for (int lane = 0; lane < kLanes<R>; ++lane) {
      sums.sum += acc[0].sum[lane] + acc[1].sum[lane];
      sums.squares += acc[0].squares[lane] + acc[1].squares[lane];
    }
    return sums;
  }

  void reduce_pixels(Size n, Part part, R* moments) const {
    R *means = moments + x.channels, *m2 = means + x.channels;
    for (Size first = part.begin, length; first < part.end; first += length) {
      length = min(min(kPixelBatch, part.end - first), x.width - first % x.width);
      const R* pixels = x.at(n, 0, first / x.width, first % x.width);
      for_each_vector<R>(x.channels, [&](auto zero, Size c) {
        using V = decltype(zero);
        const auto sums_about = [&](V mean) {
          ShiftedSums<V> sums{mean};
          for (Size i = 0; i < length; ++i) sums.add(load<V>(pixels + i * x.column_stride + c));
          return sums;
        };
        V mean = load<V>(first == part.begin ? pixels + c : means + c);
        if (first == part.begin) mean += sums_about(mean).sum / R(length);
        sums_about(mean).merge_into(means + c, m2 + c, R(first + length - part.begin));
      });
    }
    for (Size c = 0; c < x.channels; ++c) moments[c] = part.end - part.begin;
  }
};

// Writes  y  the source with its norm applied, in the memory format of its x. Only channels-last
//            supports a skip, or a border on y, which is filled by reflection.
// Jobs are divided as in `ReduceMoments`.
template <typename R>
struct Normalise {
  DeferredNorm<R> source;
  TensorView<R> y;
  Size parts;

  bool planar() const { return y.column_stride == 1; }
  Size jobs() const { return y.samples * parts * (planar() ? y.channels : 1); }

  void work(Jobs jobs) const {
    source.activation.dispatch([&](auto activate) {
      for (Size job; jobs.take(job);) {
        const Size outer = job / parts;
        const Part part(job % parts, parts, y.pixels());
        if (planar()) {
          plane(outer / y.channels, outer % y.channels, part, activate);
        } else {
          pixels(outer, part, activate);
        }
      }
    });
  }

  template <typename Activate>
  void plane(Size n, Size c, Part part, Activate activate) const {
    const auto affine = source.template affine<R>(n, c);
    const R* in = source.x.at(n, c) + part.begin;
    R* out = y.at(n, c) + part.begin;
    for_each_vector<R>(part.end - part.begin, [=](auto zero, Size i) {
      store(out + i, activate(affine(load<decltype(zero)>(in + i))));
    });
  }

  template <typename Activate>
  void pixels(Size n, Part part, Activate activate) const {
    const DeferredNorm<R> input = source;  // No store can alias this local copy.
    const Size border = (y.width - input.x.width) / 2;
    Size row = part.begin / y.width, column = part.begin % y.width;
    for (Size i = part.begin; i < part.end; ++i) {
      const Size src_row = reflect(row - border, input.x.height);
      const Size src_column = reflect(column - border, input.x.width);
      const R* in = input.x.at(n, 0, src_row, src_column);
      const R* skip = input.skip.at(n, 0, src_row, src_column);
      R* out = y.at(n, 0, row, column);
      for_each_vector<R>(input.x.channels, [&](auto zero, Size c) {
        using V = decltype(zero);
        const V z = activate(input.template affine<V>(n, c)(load<V>(in + c)));
        store(out + c, skip ? z + load<V>(skip + c) : z);
      });
      if (++column == y.width) column = 0, ++row;
    }
  }
};

EXPORT(reduce_moments_float, ReduceMoments<float>)
EXPORT(reduce_moments_double, ReduceMoments<double>)
EXPORT(normalise_float, Normalise<float>)
EXPORT(normalise_double, Normalise<double>)
