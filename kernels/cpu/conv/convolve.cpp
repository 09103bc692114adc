// A convolution by Winograd's method, with the norm before it applied as its tiles are spread, and
// the moments for the norm after it gathered as they are collected. docs/engine.md has the design.

#include <type_traits>

#include "common/jobs.h"
#include "common/source.h"
#include "conv/product.h"
#include "conv/schemes.h"

// Reads   source    in pixels, reflected by `border`; its activation is none, ReLU or SiLU
//         weights   (chunks of the outputs, chunks of the inputs, points, as `Product` takes them)
//         bias      (samples, y's channels)
// Writes  y         in pixels
//         kept      the source, if it has data, and then the scheme is ThreeTaps
//         partials  (samples, parts, count, mean or squares, y's channels), which come as zeros
// The convolution sees a square of `in_block` pixels as one, with all their channels, and
// `out_block` likewise. A job is one part of a sample's batches of tiles.
template <typename Scheme>
struct Convolve {
  Source<float> source;
  View<float> y, kept;
  const float *weights, *bias;
  float* partials;
  int parts, border, in_block, out_block, in_chunk, out_chunk;

  static constexpr int kInputs = Scheme::kInputs, kOutputs = Scheme::kOutputs;
  static constexpr int kPoints = Scheme::kPoints, kAllPoints = kPoints * kPoints;

  struct Tile {
    Size n, row, column;
  };

  // A batch's values at all points, for one chunk of channels.
  struct Points {
    int lines, step;  // one line more than it needs, or all points would share a set of L1
    Scratch<float> values;

    explicit Points(int channels)
        : lines(channels / kLine), step((lines * kTiles + 1) * kLine), values(kAllPoints * step) {}

    float* at(int tile, int channel) const {
      return values + (channel / kLine * kTiles + tile) * kLine + channel % kLine;
    }
  };

  Size jobs() const { return y.samples * parts; }

  void work(Jobs jobs) const {
    const Size side = kOutputs * out_block, across = ceil_div(y.width, side);
    const Size tiles = across * ceil_div(y.height, side);
    const Points in(in_chunk), out(out_chunk);
    for (Size job; jobs.take(job);) {
      const Part part(job % parts, parts, ceil_div(tiles, kTiles));
      for (Size first = part.begin * kTiles; first < part.end * kTiles; first += kTiles) {
        Tile batch[kTiles];
        const int count = least(kTiles, tiles - first);
        for (int i = 0; i < count; ++i)
          batch[i] = {job / parts, (first + i) / across, (first + i) % across};
        convolve(batch, count, in, out, partials + job * 3 * y.channels);
      }
    }
  }

  void convolve(const Tile* batch, int count, const Points& in, const Points& out,
                float* moments) const {
    const Size inputs = source.x.channels * in_block * in_block;
    const float* next = weights;
    for (Size output = 0; output < y.channels * out_block * out_block; output += out_chunk) {
      for (Size input = 0; input < inputs; input += in_chunk) {
        if (output == 0 || inputs > in_chunk)
          for (int i = 0; i < count; ++i) spread(batch[i], input, in, i);
        for (int point = 0; point < kAllPoints; ++point) {
          float *from = in.values + point * in.step, *to = out.values + point * out.step;
          next = Product{from, to, in.lines, out.lines, count, input > 0}.by(next);
        }
      }
      for (int i = 0; i < count; ++i) collect(batch[i], output, out, i, moments);
    }
  }

  // Reflecting an upsampled map by a pixel is repeating the small map's edge.
  Size input_place(Size tile, int i, Size within, Size length) const {
    const Size place = (tile * Scheme::kStep + i) * in_block + within - border;
    if (std::is_same_v<Scheme, Upsampled>) return least(most(place, 0), length - 1);
    return reflect(place, length);
  }

  void spread(Tile tile, int first, const Points& points, int index) const {
    const auto& [x, skip, coefficients, activation] = source;
    const int channels = x.channels, span = least(channels, in_chunk), step = points.step;
    const bool is_silu = activation.kind == activation.kSilu;
    const float floor = activation.kind == activation.kRelu ? 0 : -HUGE_VALF;
    for (int start = 0; start < in_chunk; start += span) {
      const int pixel = (first + start) / channels, channel = (first + start) % channels;
      Size rows[kInputs], columns[kInputs];  // x, the skip and `kept` have one column_step
      for (int i = 0; i < kInputs; ++i) {
        rows[i] = input_place(tile.row, i, pixel / in_block, x.height);
        columns[i] = input_place(tile.column, i, pixel % in_block, x.width) * x.column_step;
      }
      for (Size c = channel; c < channel + span; c += kLanes<float>) {
        const auto affine = source.affine<Floats>(tile.n, c);
        Floats half[kPoints][kInputs], d[kInputs], v[kPoints];
        for (int i = 0; i < kInputs; ++i) {
          const float* row = x.at(tile.n, c, rows[i]);
          UNROLL for (int j = 0; j < kInputs; ++j) {
            d[j] = at_least(floor, affine(load<Floats>(row + columns[j])));
            if (is_silu) d[j] = activation.silu(d[j]);
          }
          fetch_next_tile(row, columns);
          if (skip.data) {
            const float* added = skip.at(tile.n, c, rows[i]);
            UNROLL for (int j = 0; j < kInputs; ++j) d[j] += load<Floats>(added + columns[j]);
            fetch_next_tile(added, columns);
          }
          if (std::is_same_v<Scheme, ThreeTaps> && kept.data) keep(tile, i, c, d);
          Scheme::spread(d, v);
          UNROLL for (int j = 0; j < kPoints; ++j) half[j][i] = v[j];
        }
        float* to = points.at(index, start + c - channel);
        for (int j = 0; j < kPoints; ++j) {
          Scheme::spread(half[j], v);
          UNROLL for (int i = 0; i < kPoints; ++i) store(to + (i * kPoints + j) * step, v[i]);
        }
      }
    }
  }

  INLINE void fetch_next_tile(const float* row, const Size* columns) const {
    const Size ahead = Scheme::kStep * in_block * source.x.column_step;
    UNROLL for (int j = kInputs - Scheme::kStep; j < kInputs; ++j) {
      __builtin_prefetch(row + columns[j] + ahead, 0, 2);
    }
  }

  // A tile keeps the inputs that lie under its outputs.
  INLINE void keep(Tile tile, int i, Size c, const Floats* d) const {
    const Size row = tile.row * kOutputs + i - 1, left = tile.column * kOutputs;
    if (i < 1 || i > kOutputs || row >= kept.height) return;
    UNROLL for (int j = 0; j < kOutputs; ++j) {
      if (left + j < kept.width) store(kept.at(tile.n, c, row, left + j), d[j + 1]);
    }
  }

  void collect(Tile tile, int first, const Points& points, int index, float* moments) const {
    const int channels = y.channels, span = least(channels, out_chunk), step = points.step;
    const Size row_step = out_block * y.row_step, column_step = out_block * y.column_step;
    float *means = moments + y.channels, *squares = means + y.channels;
    for (int start = 0; start < out_chunk; start += span) {
      const int pixel = (first + start) / channels, channel = (first + start) % channels;
      const Size top = tile.row * kOutputs * out_block + pixel / out_block;
      const Size left = tile.column * kOutputs * out_block + pixel % out_block;
      const int rows = least(kOutputs, ceil_div<int>(y.height - top, out_block));
      const int columns = least(kOutputs, ceil_div<int>(y.width - left, out_block));
      if (rows < 1 || columns < 1) continue;
      for (Size c = channel; c < channel + span; c += kLanes<float>) {
        const float* from = points.at(index, start + c - channel);
        Floats half[kOutputs][kPoints], m[kPoints], results[kOutputs];
        for (int j = 0; j < kPoints; ++j) {
          UNROLL for (int i = 0; i < kPoints; ++i) {
            m[i] = load<Floats>(from + (i * kPoints + j) * step);
          }
          Scheme::collect(m, results);
          UNROLL for (int i = 0; i < kOutputs; ++i) half[i][j] = results[i];
        }
        const float before = moments[c], count = before + rows * columns;
        const Floats added = load<Floats>(bias + tile.n * channels + c);
        Run<Floats> run{load<Floats>(means + c)};
        float* to = y.at(tile.n, c, top, left);
        for (int i = 0; i < rows; ++i, to += row_step) {
          Scheme::collect(half[i], results);
          UNROLL for (Floats& each : results) each += added;
          if (i == 0 && before == 0) run.mean = results[0];
          UNROLL for (int j = 0; j < kOutputs; ++j) {
            if (j < columns) store(to + j * column_step, results[j]), run.add(results[j]);
            __builtin_prefetch(to + (j + kOutputs) * column_step, 1, 2);
          }
        }
        run.merge_into(means + c, squares + c, count);
        store(moments + c, count - Floats{});
      }
    }
  }
};

EXPORT(convolve_three_taps, Convolve<ThreeTaps>)
EXPORT(convolve_two_taps, Convolve<TwoTaps>)
EXPORT(convolve_upsampled, Convolve<Upsampled>)
EXPORT(convolve_strided, Convolve<Strided>)
