// filtered_lrelu, as a chain of up to four filters through which a tile passes row by row. Each
// filter's line buffer holds only the rows that the next needs, so the upsampled map stays cached.

#include "common/jobs.h"
#include "common/source.h"

// upfirdn on one axis: out[i] = Σₜ taps[t] × stuffed[i × down + t − padding], where `stuffed` is
// the input with up − 1 zeros after each value.
struct Axis {
  int taps, up, down, padding;

  int first_input(int i) const { return ceil_div(i * down - padding, up); }
  int first_tap(int i) const { return first_input(i) * up - (i * down - padding); }
  int inputs_per_output() const { return ceil_div(taps, up); }
  int inputs_for(int outputs) const {
    return ceil_div((outputs - 1) * down, up) + inputs_per_output();
  }
};

// No filter both upsamples and downsamples. A separable one is two of these.
template <typename R>
struct Filter {
  const R* taps;  // (rows.taps, columns.taps)
  Axis rows, columns;
};

// Reads   source  without its activation or skip, reflection-padded by `border`, then zero-padded
// Writes  y       the filtered source. The activation follows the first `activate_after` filters.
// A job is a tile of y, for one vector of channels. Either tensor may have any strides.
template <typename R>
struct FilteredLrelu {
  using V = Vector<R>;
  static constexpr int kMaxFilters = 4, kTileRows = 96, kTileColumns = 64;
  static constexpr int kAccumulators = 8;  // independent sums, which hide the FMA latency

  DeferredNorm<R> source;
  TensorView<R> y;
  int border, filter_count, activate_after;
  Filter<R> filters[kMaxFilters];

  Size vectors() const { return ceil_div(y.channels, kLanes<R>); }
  Size tiles_x() const { return ceil_div(y.width, kTileColumns); }
  Size tiles_y() const { return ceil_div(y.height, kTileRows); }
  Size jobs() const { return y.samples * tiles_y() * tiles_x() * vectors(); }

  void work(Jobs jobs) const {
    Tile tile(*this);
    for (Size job; jobs.take(job);) {
      const Size index = job / vectors(), tile_row = index / tiles_x();
      tile.compute(tile_row / tiles_y(), job % vectors() * kLanes<R>,
                   tile_row % tiles_y() * kTileRows, index % tiles_x() * kTileColumns);
    }
  }

  struct Term {
    const V* src;
    R weight;
  };

  // A ring buffer of the latest rows of the input, or of one filter's output.
  struct LineBuffer {
    int rows, pitch;
    int left, width;  // of the current tile
    Scratch<V> values;
    Scratch<int> row_ids;  // the row that each slot holds
    Scratch<const V*> inputs;
  };

  struct Tile {
    const FilteredLrelu& k;
    LineBuffer buffers[kMaxFilters + 1];
    Scratch<Term> terms;
    int n, channel, lanes;
    Affine<V> affine;

    explicit Tile(const FilteredLrelu& kernel) : k(kernel) {
      int width = kTileColumns, rows = 1, max_terms = 0;
      for (int i = k.filter_count;; --i) {
        LineBuffer& buffer = buffers[i];
        buffer.rows = rows;
        buffer.pitch = i ? ceil_div(width, column_step(i)) * column_step(i) : width;
        buffer.values.allocate(rows * buffer.pitch);
        buffer.row_ids.allocate(rows);
        if (i == 0) break;
        const Filter<R>& filter = k.filters[i - 1];
        rows = filter.rows.inputs_per_output(), width = filter.columns.inputs_for(buffer.pitch);
        buffer.inputs.allocate(rows);
        max_terms = max(max_terms, rows * filter.columns.inputs_per_output());
      }
      terms.allocate(max_terms);
    }

    // Buffer i is computed this many columns at a time, even if some are not needed.
    int column_step(int i) const { return kAccumulators * k.filters[i - 1].columns.up; }

    void compute(int sample, int first_channel, int top, int left) {
      n = sample, channel = first_channel, lanes = min(kLanes<R>, k.y.channels - channel);
      affine = Affine<V>{};
      for (int lane = 0; lane < lanes; ++lane) {
        const auto [mean, scale, shift] = k.source.template affine<R>(n, channel + lane);
        affine.mean[lane] = mean, affine.scale[lane] = scale, affine.shift[lane] = shift;
      }
      const int columns = min(kTileColumns, k.y.width - left);
      for (int i = k.filter_count, first = left, width = columns;; --i) {
        buffers[i].left = first, buffers[i].width = width;
        for (int slot = 0; slot < buffers[i].rows; ++slot) buffers[i].row_ids[slot] = INT32_MIN;
        if (i == 0) break;
        const Axis& axis = k.filters[i - 1].columns;
        first = axis.first_input(first), width = axis.inputs_for(width);
      }
      for (int y = top; y < min(top + kTileRows, k.y.height); ++y)
        write(row(k.filter_count, y), k.y.at(n, channel, y, left), columns);
    }

    const V* row(int i, int y) {
      LineBuffer& buffer = buffers[i];
      const int slot = y - floor_div(y, buffer.rows) * buffer.rows;
      V* values = buffer.values + slot * buffer.pitch;
      if (buffer.row_ids[slot] != y) {
        buffer.row_ids[slot] = y;
        i ? filter(i, y, values) : read(y, values);
      }
      return values;
    }

    void filter(int i, int y, V* out) {
      const auto& [taps, rows, columns] = k.filters[i - 1];
      const LineBuffer& buffer = buffers[i];
      const int top = rows.first_tap(y), count = ceil_div(rows.taps - top, rows.up);
      for (int a = 0, first = rows.first_input(y); a < count; ++a)
        buffer.inputs[a] = row(i - 1, first + a);
      // Columns that are `up` apart use the same taps.
      for (int phase = 0; phase < columns.up; ++phase) {
        const int x = buffer.left + phase, skipped = columns.first_input(x) - buffers[i - 1].left;
        Term* end = terms;
        for (int a = 0, left = columns.first_tap(x); a < count; ++a) {
          const R* row_taps = taps + (top + a * rows.up) * columns.taps;
          const V* src = buffer.inputs[a] + skipped;
          for (int tap = left; tap < columns.taps; tap += columns.up)
            *end++ = {src++, row_taps[tap]};
        }
        sum(end, columns, ceil_div(buffer.width - phase, columns.up), i == k.activate_after,
            out + phase);
      }
    }

    void sum(const Term* end, Axis axis, int count, bool activates, V* out) const {
      const Activation<R> activation = k.source.activation;
      for (int first = 0; first < count; first += kAccumulators) {
        V sums[kAccumulators] = {};
        for (const Term* term = terms; term < end; ++term) {
          const V* src = term->src + first * axis.down;
          UNROLL for (int i = 0; i < kAccumulators; ++i) {
            sums[i] += term->weight * src[i * axis.down];
          }
        }
        UNROLL for (int i = 0; i < kAccumulators; ++i) {
          out[(first + i) * axis.up] = activates ? activation.leaky_relu(sums[i]) : sums[i];
        }
      }
    }

    bool is_full_vector(Size channel_stride) const {
      return channel_stride == 1 && lanes == kLanes<R>;
    }

    void read(int y, V* out) const {
      const TensorView<const R> x = k.source.x;
      const int left = buffers[0].left, width = buffers[0].width, border = k.border;
      const bool inside = y >= 0 && y < x.height + 2 * border;
      const bool full_vector = is_full_vector(x.channel_stride);
      const Size begin = max(-left, 0), end = inside ? x.width + 2 * border - left : 0;
      const R* line = x.at(n, channel, reflect(y - border, x.height));
      for (int i = 0; i < width; ++i) {
        V raw{};
        const R* pixel = line + reflect(left + i - border, x.width) * x.column_stride;
        if (full_vector) {
          raw = load<V>(pixel);
          __builtin_prefetch(pixel + 2 * x.row_stride, 0, 2);
        } else {
          for (int lane = 0; lane < lanes; ++lane) raw[lane] = pixel[lane * x.channel_stride];
        }
        out[i] = i >= begin && i < end ? affine(raw) : V{};
      }
    }

    void write(const V* values, R* out, int columns) const {
      const Size stride = k.y.column_stride;
      if (is_full_vector(k.y.channel_stride)) {
        for (int i = 0; i < columns; ++i) {
          store(out + i * stride, values[i]);
          __builtin_prefetch(out + i * stride + k.y.row_stride, 1, 2);
        }
        return;
      }
      for (int lane = 0; lane < lanes; ++lane, out += k.y.channel_stride)
        for (int i = 0; i < columns; ++i) out[i * stride] = values[i][lane];
    }
  };
};

EXPORT(filtered_lrelu_float, FilteredLrelu<float>)
EXPORT(filtered_lrelu_double, FilteredLrelu<double>)
