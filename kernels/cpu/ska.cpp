// SKA: each output is a weighted sum of a pixel's neighbours, with separate weights at every pixel.

#include "common/jobs.h"
#include "common/source.h"

// Reads   x  planar (contiguous) or channels-last
//         w  (samples, weight channels, height, width) for each tap; taps are `tap_stride` apart
// Writes  y  in the memory format of x
// A job is one row of one sample. It is vectorised along the row, or along the channels.
template <typename R>
struct Aggregate {
  TensorView<const R> x, w;
  Size tap_stride, size;
  TensorView<R> y;
  int channels_last;

  Size jobs() const { return x.samples * x.height; }

  void work(Jobs jobs) const {
    const bool planar = !channels_last;
    // The weights are repacked here in vector order, since several channels share them.
    const Scratch<R> weights(size * size * (planar ? x.width : weight_period()));
    const Scratch<R> padded(size * (x.width + size));
    for (Size job; jobs.take(job);) {
      if (planar) {
        along_row(job / x.height, job % x.height, weights, padded);
      } else {
        along_channels(job / x.height, job % x.height, weights);
      }
    }
  }

  // These give the range of taps that fall inside the image, at position i of `length`.
  Size first_tap(Size i) const { return max(size / 2 - i, 0); }
  Size end_tap(Size i, Size length) const { return min(size, length + size / 2 - i); }

  void along_row(Size n, Size row, R* weights, R* padded) const {
    const Size top = first_tap(row), bottom = end_tap(row, x.height), pitch = x.width + size;
    for (Size weight_channel = 0; weight_channel < w.channels; ++weight_channel) {
      for (Size b = 0; b < size; ++b) {
        // The weights of taps outside the image stay zero, since one may be NaN or infinite.
        const Size begin = max(size / 2 - b, 0), end = min(x.width, x.width + size / 2 - b);
        for (Size tap = top * size + b; tap < bottom * size; tap += size) {
          const R* src = w.at(n, weight_channel, row) + tap * tap_stride;
          for (Size i = begin; i < end; ++i) weights[tap * x.width + i] = src[i * w.column_stride];
        }
      }
      for (Size c = weight_channel; c < x.channels; c += w.channels) {
        for (Size a = top; a < bottom; ++a) {
          const R* src = x.at(n, c, row + a - size / 2);
          std::memcpy(padded + a * pitch + size / 2, src, x.width * sizeof(R));
        }
        for_each_vector<R>(x.width, [&](auto sum, Size i) {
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

  // Returns a number of channels after which the weights repeat. It is a whole number of vectors,
  // if x has enough channels for that.
  Size weight_period() const {
    Size channels = w.channels;
    while (channels % kLanes<R> && channels < x.channels) channels += w.channels;
    return channels;
  }

  void along_channels(Size n, Size row, R* weights) const {
    const Size top = first_tap(row), bottom = end_tap(row, x.height), length = weight_period();
    for (Size column = 0; column < x.width; ++column) {
      for (Size tap = 0; tap < size * size; ++tap) {
        const R* src = w.at(n, 0, row, column) + tap * tap_stride;
        R* dst = weights + tap * length;
        for (Size c = 0; c < w.channels; ++c) dst[c] = src[c * w.channel_stride];
        for (Size c = w.channels; c < length; ++c) dst[c] = dst[c - w.channels];
      }
      const Size left = first_tap(column), right = end_tap(column, x.width);
      for (Size first = 0; first < x.channels; first += length) {
        for_each_vector<R>(min(length, x.channels - first), [&](auto sum, Size c) {
          using V = decltype(sum);
          for (Size a = top; a < bottom; ++a) {
            const R* in = x.at(n, 0, row + a - size / 2, column) + first + c;
            for (Size b = left; b < right; ++b) {
              const V neighbour = load<V>(in + (b - size / 2) * x.column_stride);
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
