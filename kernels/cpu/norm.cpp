// The two passes of every norm. Pooling the moments between them is left to PyTorch.
// A tensor is in planes, with its pixels adjacent and a height of 1, or in pixels, with its
// channels adjacent.

#include "common/jobs.h"
#include "common/source.h"

// Writes  partials  (samples, parts, count, mean or squares, channels), which come as zeros
// A job is one part of a plane, or of all a sample's pixels.
template <typename R>
struct Gather {
  View<const R> x;
  R* partials;
  Size parts;

  static constexpr Size kPlaneRun = 2048, kPixelRun = 32;  // short enough to stay in L1

  bool in_planes() const { return x.column_step == 1; }
  Size jobs() const { return x.samples * parts * (in_planes() ? x.channels : 1); }

  void work(Jobs jobs) const {
    for (Size job; jobs.take(job);) {
      const Size whole = job / parts, n = in_planes() ? whole / x.channels : whole;
      const Part part(job % parts, parts, x.pixels());
      R* moments = partials + (n * parts + job % parts) * 3 * x.channels;
      if (in_planes()) {
        of_plane(x.at(n, whole % x.channels), part, moments + whole % x.channels);
      } else {
        of_pixels(n, part, moments);
      }
    }
  }

  void of_plane(const R* plane, Part part, R* moments) const {
    R mean = plane[part.begin], squares = 0;
    for (Size first = part.begin; first < part.end; first += kPlaneRun) {
      const Size length = least(kPlaneRun, part.end - first);
      // The first value may be far from the rest, so the first run finds its mean first.
      if (first == part.begin) mean += run_about(mean, plane + first, length).sum / length;
      run_about(mean, plane + first, length)
          .merge_into(&mean, &squares, R(first + length - part.begin));
    }
    moments[0] = part.end - part.begin;
    moments[x.channels] = mean;
    moments[2 * x.channels] = squares;
  }

  static Run<R> run_about(R mean, const R* values, Size length) {
    constexpr int kChains = 2, kStep = kChains * kLanes<R>;
    Run<Vector<R>> chains[kChains] = {{mean - Vector<R>{}}, {mean - Vector<R>{}}};
    Run<R> run{mean};
    Size i = 0;
    for (; i + kStep <= length; i += kStep)
      for (int k = 0; k < kChains; ++k) chains[k].add(load<Vector<R>>(values + i + k * kLanes<R>));
    for (; i < length; ++i) run.add(values[i]);
    for (int lane = 0; lane < kLanes<R>; ++lane) {
      run.sum += chains[0].sum[lane] + chains[1].sum[lane];
      run.squares += chains[0].squares[lane] + chains[1].squares[lane];
    }
    return run;
  }

  void of_pixels(Size n, Part part, R* moments) const {
    R *means = moments + x.channels, *squares = means + x.channels;
    for (Size first = part.begin, length; first < part.end; first += length) {
      length = least(least(kPixelRun, part.end - first), x.width - first % x.width);
      const R* pixels = x.at(n, 0, first / x.width, first % x.width);
      each_vector<R>(x.channels, [&](auto zero, Size c) {
        using V = decltype(zero);
        const auto about = [&](V mean) {
          Run<V> run{mean};
          for (Size i = 0; i < length; ++i) run.add(load<V>(pixels + i * x.column_step + c));
          return run;
        };
        V mean = load<V>(first == part.begin ? pixels + c : means + c);
        if (first == part.begin) mean += about(mean).sum / R(length);
        about(mean).merge_into(means + c, squares + c, R(first + length - part.begin));
      });
    }
    for (Size c = 0; c < x.channels; ++c) moments[c] = part.end - part.begin;
  }
};

// Writes  y  the source, laid out as its x is. Only in pixels may there be a skip, or a border
//            on y, which is reflected.
// Jobs as in `Gather`.
template <typename R>
struct Normalise {
  Source<R> source;
  View<R> y;
  Size parts;

  bool in_planes() const { return y.column_step == 1; }
  Size jobs() const { return y.samples * parts * (in_planes() ? y.channels : 1); }

  void work(Jobs jobs) const {
    source.activation.choose([&](auto activate) {
      for (Size job; jobs.take(job);) {
        const Size whole = job / parts;
        const Part part(job % parts, parts, y.pixels());
        if (in_planes()) {
          plane(whole / y.channels, whole % y.channels, part, activate);
        } else {
          pixels(whole, part, activate);
        }
      }
    });
  }

  template <typename Activate>
  void plane(Size n, Size c, Part part, Activate activate) const {
    const auto affine = source.template affine<R>(n, c);
    const R* in = source.x.at(n, c) + part.begin;
    R* out = y.at(n, c) + part.begin;
    each_vector<R>(part.end - part.begin, [=](auto zero, Size i) {
      store(out + i, activate(affine(load<decltype(zero)>(in + i))));
    });
  }

  template <typename Activate>
  void pixels(Size n, Part part, Activate activate) const {
    const Source<R> own = source;  // which no store can change
    const Size border = (y.width - own.x.width) / 2;
    Size row = part.begin / y.width, column = part.begin % y.width;
    for (Size i = part.begin; i < part.end; ++i) {
      const Size from_row = reflect(row - border, own.x.height);
      const Size from_column = reflect(column - border, own.x.width);
      const R* in = own.x.at(n, 0, from_row, from_column);
      const R* skip = own.skip.at(n, 0, from_row, from_column);
      R* out = y.at(n, 0, row, column);
      each_vector<R>(own.x.channels, [&](auto zero, Size c) {
        using V = decltype(zero);
        const V z = activate(own.template affine<V>(n, c)(load<V>(in + c)));
        store(out + c, skip ? z + load<V>(skip + c) : z);
      });
      if (++column == y.width) column = 0, ++row;
    }
  }
};

EXPORT(gather_float, Gather<float>)
EXPORT(gather_double, Gather<double>)
EXPORT(normalise_float, Normalise<float>)
EXPORT(normalise_double, Normalise<double>)
