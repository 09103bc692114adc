// SKA: each pixel's neighbours, summed by weights of its own.

#include "common/jobs.h"
#include "common/source.h"

// Reads   x  in planes or in pixels
//         w  (samples, period, height, width) for the first tap, and `tap_step` on for each next
// Writes  y  laid out as x is
// A job is one row of one sample. Its vectors run along the row, or along the channels.
template <typename R>
struct Aggregate {
  View<const R> x, w;
  Size tap_step, size;
  View<R> y;
  int in_pixels;

  Size jobs() const { return x.samples * x.height; }

  void work(Jobs jobs) const {
    const bool in_planes = !in_pixels;
    // Weights are copied here in the order of the vectors, since several channels share them.
    const Scratch<R> weights(size * size * (in_planes ? x.width : stretch()));
    const Scratch<R> padded(size * (x.width + size));
    for (Size job; jobs.take(job);) {
      if (in_planes) {
        along_row(job / x.height, job % x.height, weights, padded);
      } else {
        along_channels(job / x.height, job % x.height, weights);
      }
    }
  }

  // The taps that meet the picture, around place i of `length`.
  Size first_tap(Size i) const { return most(size / 2 - i, 0); }
  Size end_tap(Size i, Size length) const { return least(size, length + size / 2 - i); }

  void along_row(Size n, Size row, R* weights, R* padded) const {
    const Size top = first_tap(row), bottom = end_tap(row, x.height), pitch = x.width + size;
    for (Size shared = 0; shared < w.channels; ++shared) {
      for (Size tap = 0; tap < size * size; ++tap) {
        const R* from = w.at(n, shared, row) + tap * tap_step;
        for (Size i = 0; i < x.width; ++i) weights[tap * x.width + i] = from[i * w.column_step];
      }
      for (Size c = shared; c < x.channels; c += w.channels) {
        for (Size a = top; a < bottom; ++a) {
          const R* from = x.at(n, c, row + a - size / 2);
          std::memcpy(padded + a * pitch + size / 2, from, x.width * sizeof(R));
        }
        each_vector<R>(x.width, [&](auto sum, Size i) {
          using V = decltype(sum);
          for (Size a = top; a < bottom; ++a) {
            const R *taps = weights + a * size * x.width + i, *in = padded + a * pitch + i;
            for (Size b = 0; b < size; ++b) sum += load<V>(taps + b * x.width) * load<V>(in + b);
          }
          store(y.at(n, c, row) + i, sum);
        });
      }
    }
  }

  // Channels after which the weights repeat, on a whole vector if there are enough for that.
  Size stretch() const {
    Size channels = w.channels;
    while (channels % kLanes<R> && channels < x.channels) channels += w.channels;
    return channels;
  }

  void along_channels(Size n, Size row, R* weights) const {
    const Size top = first_tap(row), bottom = end_tap(row, x.height), length = stretch();
    for (Size column = 0; column < x.width; ++column) {
      for (Size tap = 0; tap < size * size; ++tap) {
        const R* from = w.at(n, 0, row, column) + tap * tap_step;
        R* to = weights + tap * length;
        for (Size c = 0; c < w.channels; ++c) to[c] = from[c * w.channel_step];
        for (Size c = w.channels; c < length; ++c) to[c] = to[c - w.channels];
      }
      const Size left = first_tap(column), right = end_tap(column, x.width);
      for (Size first = 0; first < x.channels; first += length) {
        each_vector<R>(least(length, x.channels - first), [&](auto sum, Size c) {
          using V = decltype(sum);
          for (Size a = top; a < bottom; ++a) {
            const R* in = x.at(n, 0, row + a - size / 2, column) + first + c;
            for (Size b = left; b < right; ++b) {
              const V neighbour = load<V>(in + (b - size / 2) * x.column_step);
              sum += load<V>(weights + (a * size + b) * length + c) * neighbour;
            }
          }
          store(y.at(n, 0, row, column) + first + c, sum);
        });
      }
    }
  }
};

EXPORT(ska_float, Aggregate<float>)
EXPORT(ska_double, Aggregate<double>)
