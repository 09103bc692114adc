// A Winograd convolution. The input transform applies the previous layer's deferred norm, and the
// output transform computes the moments for the next norm. docs/engine.md explains the design.

#include <type_traits>

#include "common/jobs.h"
#include "common/source.h"
#include "conv/product.h"
#include "conv/schemes.h"

// Reads   source    channels-last, reflection-padded by `border`, with identity, ReLU or SiLU
//         weights   (output chunks, input chunks, points, the layout that `Gemm` takes)
//         bias      (samples, y's channels)
// Writes  y         channels-last
//         saved     the source with its norm applied, if not null; this needs the scheme ThreeTaps
//         partials  (samples, parts, 3, y's channels): count, mean and M2, zeroed by the caller
// The convolution treats a square of `in_block` × `in_block` input pixels as one pixel with all
// their channels (space-to-depth), and `out_block` does the same for the output. A job is one part
// of a sample's batches of tiles.
template <typename Scheme>
struct Convolve {
  DeferredNorm<float> source;
  TensorView<float> y, saved;
  const float *weights, *bias;
  float* partials;
  int parts, border, in_block, out_block, in_chunk, out_chunk;

  static constexpr int kInputs = Scheme::kInputs, kOutputs = Scheme::kOutputs;
  static constexpr int kPoints = Scheme::kPoints, kAllPoints = kPoints * kPoints;

  struct Tile {
    Size n, row, column;
  };

  // The Winograd-domain values of a batch of tiles at all points, for one chunk of channels.
  struct PointBuffer {
    int packs, stride;  // The stride has one spare pack, or all points would map to one L1 set.
    Scratch<float> values;

    explicit PointBuffer(int channels)
        : packs(channels / kPack),
          stride((packs * kBatchTiles + 1) * kPack),
          values(kAllPoints * stride) {}

    float* at(int tile, int channel) const {
      return values + (channel / kPack * kBatchTiles + tile) * kPack + channel % kPack;
    }
  };

  Size jobs() const { return y.samples * parts; }

  void work(Jobs jobs) const {
    const Size side = kOutputs * out_block, tiles_x = ceil_div(y.width, side);
    const Size tiles = tiles_x * ceil_div(y.height, side);
    const PointBuffer in(in_chunk), out(out_chunk);
    for (Size job; jobs.take(job);) {
      const Part part(job % parts, parts, ceil_div(tiles, kBatchTiles));
      for (Size first = part.begin * kBatchTiles; first < part.end * kBatchTiles;
           first += kBatchTiles) {
        Tile batch[kBatchTiles];
        const int count = min(kBatchTiles, tiles - first);
        for (int i = 0; i < count; ++i)
          batch[i] = {job / parts, (first + i) / tiles_x, (first + i) % tiles_x};
        convolve(batch, count, in, out, partials + job * 3 * y.channels);
      }
    }
  }

  void convolve(const Tile* batch, int count, const PointBuffer& in, const PointBuffer& out,
                float* moments) const {
    const Size inputs = source.x.channels * in_block * in_block;
    const float* next = weights;
    for (Size output = 0; output < y.channels * out_block * out_block; output += out_chunk) {
      for (Size input = 0; input < inputs; input += in_chunk) {
        if (output == 0 || inputs > in_chunk)
          for (int i = 0; i < count; ++i) input_transform(batch[i], input, in, i);
        for (int point = 0; point < kAllPoints; ++point) {
          float *src = in.values + point * in.stride, *dst = out.values + point * out.stride;
          next = Gemm{src, dst, in.packs, out.packs, count, input > 0}.run(next);
        }
      }
      for (int i = 0; i < count; ++i) output_transform(batch[i], output, out, i, moments);
    }
  }

  // Reflection padding of an upsampled map by one pixel is replication padding of the small map.
  Size input_index(Size tile, int i, Size offset, Size length) const {
    const Size index = (tile * Scheme::kTileStep + i) * in_block + offset - border;
    if (std::is_same_v<Scheme, Upsampled>) return min(max(index, 0), length - 1);
    return reflect(index, length);
  }

  void input_transform(Tile tile, int first, const PointBuffer& points, int index) const {
    const auto& [x, skip, coefficients, activation] = source;
    const int channels = x.channels, span = min(channels, in_chunk), stride = points.stride;
    const bool is_silu = activation.kind == activation.kSilu;
    const float lower_bound = activation.kind == activation.kRelu ? 0 : -HUGE_VALF;
    for (int start = 0; start < in_chunk; start += span) {
      const int pixel = (first + start) / channels, channel = (first + start) % channels;
      Size rows[kInputs], columns[kInputs];  // x, skip and `saved` have the same column stride.
      for (int i = 0; i < kInputs; ++i) {
        rows[i] = input_index(tile.row, i, pixel / in_block, x.height);
        columns[i] = input_index(tile.column, i, pixel % in_block, x.width) * x.column_stride;
      }
      for (Size c = channel; c < channel + span; c += kLanes<float>) {
        const auto affine = source.affine<Floats>(tile.n, c);
        Floats partial[kPoints][kInputs], d[kInputs], v[kPoints];
        for (int i = 0; i < kInputs; ++i) {
          const float* row = x.at(tile.n, c, rows[i]);
          UNROLL for (int j = 0; j < kInputs; ++j) {
            d[j] = clamp_min(lower_bound, affine(load<Floats>(row + columns[j])));
            if (is_silu) d[j] = activation.silu(d[j]);
          }
          prefetch_next_tile(row, columns);
          if (skip.data) {
            const float* residual = skip.at(tile.n, c, rows[i]);
            UNROLL for (int j = 0; j < kInputs; ++j) d[j] += load<Floats>(residual + columns[j]);
            prefetch_next_tile(residual, columns);
          }
          if (std::is_same_v<Scheme, ThreeTaps> && saved.data) save(tile, i, c, d);
          Scheme::input_transform(d, v);
          UNROLL for (int j = 0; j < kPoints; ++j) partial[j][i] = v[j];
        }
        float* dst = points.at(index, start + c - channel);
        for (int j = 0; j < kPoints; ++j) {
          Scheme::input_transform(partial[j], v);
          UNROLL for (int i = 0; i < kPoints; ++i) store(dst + (i * kPoints + j) * stride, v[i]);
        }
      }
    }
  }

  INLINE void prefetch_next_tile(const float* row, const Size* columns) const {
    const Size ahead = Scheme::kTileStep * in_block * source.x.column_stride;
    UNROLL for (int j = kInputs - Scheme::kTileStep; j < kInputs; ++j) {
      __builtin_prefetch(row + columns[j] + ahead, 0, 2);
    }
  }

  // A tile saves the inputs at the positions of its own outputs.
  INLINE void save(Tile tile, int i, Size c, const Floats* d) const {
    const Size row = tile.row * kOutputs + i - 1, left = tile.column * kOutputs;
    if (i < 1 || i > kOutputs || row >= saved.height) return;
    UNROLL for (int j = 0; j < kOutputs; ++j) {
      if (left + j < saved.width) store(saved.at(tile.n, c, row, left + j), d[j + 1]);
    }
  }

  void output_transform(Tile tile, int first, const PointBuffer& points, int index,
                        float* moments) const {
    const int channels = y.channels, span = min(channels, out_chunk), stride = points.stride;
    const Size row_stride = out_block * y.row_stride, column_stride = out_block * y.column_stride;
    float *means = moments + y.channels, *m2 = means + y.channels;
    for (int start = 0; start < out_chunk; start += span) {
      const int pixel = (first + start) / channels, channel = (first + start) % channels;
      const Size top = tile.row * kOutputs * out_block + pixel / out_block;
      const Size left = tile.column * kOutputs * out_block + pixel % out_block;
      const int rows = min(kOutputs, ceil_div<int>(y.height - top, out_block));
      const int columns = min(kOutputs, ceil_div<int>(y.width - left, out_block));
      if (rows < 1 || columns < 1) continue;
      for (Size c = channel; c < channel + span; c += kLanes<float>) {
        const float* src = points.at(index, start + c - channel);
        Floats partial[kOutputs][kPoints], m[kPoints], results[kOutputs];
        for (int j = 0; j < kPoints; ++j) {
          UNROLL for (int i = 0; i < kPoints; ++i) {
            m[i] = load<Floats>(src + (i * kPoints + j) * stride);
          }
          Scheme::output_transform(m, results);
          UNROLL for (int i = 0; i < kOutputs; ++i) partial[i][j] = results[i];
        }
        const float old_count = moments[c], count = old_count + rows * columns;
        const Floats biases = load<Floats>(bias + tile.n * channels + c);
        ShiftedSums<Floats> sums{load<Floats>(means + c)};
        float* dst = y.at(tile.n, c, top, left);
        for (int i = 0; i < rows; ++i, dst += row_stride) {
          Scheme::output_transform(partial[i], results);
          UNROLL for (Floats& result : results) result += biases;
          if (i == 0 && old_count == 0) sums.mean = results[0];
          UNROLL for (int j = 0; j < kOutputs; ++j) {
            if (j < columns) store(dst + j * column_stride, results[j]), sums.add(results[j]);
            __builtin_prefetch(dst + (j + kOutputs) * column_stride, 1, 2);
          }
        }
        sums.merge_into(means + c, m2 + c, count);
        store(moments + c, count - Floats{});
      }
    }
  }
};

EXPORT(convolve_three_taps, Convolve<ThreeTaps>)
EXPORT(convolve_two_taps, Convolve<TwoTaps>)
EXPORT(convolve_upsampled, Convolve<Upsampled>)
EXPORT(convolve_strided, Convolve<Strided>)
