// filtered_lrelu, as a chain of up to four filters through which a tile passes row by row.
// Each keeps only the few rows that the next one needs, so the upsampled map stays in the cache.

#include "common/jobs.h"
#include "common/source.h"

// Along one axis: out[i] = Σₜ taps[t] × stuffed[i × down + t − before], where `stuffed` is the
// input with up − 1 zeros after each value.
struct Axis {
  int taps, up, down, before;

  int first_input(int i) const { return ceil_div(i * down - before, up); }
  int first_tap(int i) const { return first_input(i) * up - (i * down - before); }
  int inputs_each() const { return ceil_div(taps, up); }
  int inputs_for(int outputs) const { return ceil_div((outputs - 1) * down, up) + inputs_each(); }
};

// No filter both upsamples and downsamples. A separable one is two of these.
template <typename R>
struct Filter {
  const R* taps;  // (rows.taps, columns.taps)
  Axis rows, columns;
};

// Reads   source  without its activation or skip, reflected by `border`, with zeros around that
// Writes  y       what the filters make of it. The activation follows the first `rectified`.
// A job is a tile of y, for one vector of channels. Either tensor may have any strides.
template <typename R>
struct FilteredLrelu {
  using V = Vector<R>;
  static constexpr int kMaxFilters = 4, kTileRows = 96, kTileColumns = 64;
  static constexpr int kChains = 8;  // sums in flight, which hides the latency of each

  Source<R> source;
  View<R> y;
  int border, filter_count, rectified;
  Filter<R> filters[kMaxFilters];

  Size vectors() const { return ceil_div(y.channels, kLanes<R>); }
  Size across() const { return ceil_div(y.width, kTileColumns); }
  Size down() const { return ceil_div(y.height, kTileRows); }
  Size jobs() const { return y.samples * down() * across() * vectors(); }

  void work(Jobs jobs) const {
    Tile tile(*this);
    for (Size job; jobs.take(job);) {
      const Size place = job / vectors(), band = place / across();
      tile.make(band / down(), job % vectors() * kLanes<R>, band % down() * kTileRows,
                place % across() * kTileColumns);
    }
  }

  struct Term {
    const V* from;
    R weight;
  };

  // The last rows of the input, or of what a filter has made.
  struct Level {
    int rows, pitch;
    int left, width;  // of the tile at hand
    Scratch<V> values;
    Scratch<int> held;  // which row is in each place
    Scratch<const V*> inputs;
  };

  struct Tile {
    const FilteredLrelu& k;
    Level levels[kMaxFilters + 1];
    Scratch<Term> terms;
    int n, channel, lanes;
    Affine<V> affine;

    explicit Tile(const FilteredLrelu& kernel) : k(kernel) {
      int width = kTileColumns, rows = 1, most_terms = 0;
      for (int i = k.filter_count;; --i) {
        Level& level = levels[i];
        level.rows = rows;
        level.pitch = i ? ceil_div(width, group(i)) * group(i) : width;
        level.values.allocate(rows * level.pitch);
        level.held.allocate(rows);
        if (i == 0) break;
        const Filter<R>& filter = k.filters[i - 1];
        rows = filter.rows.inputs_each(), width = filter.columns.inputs_for(level.pitch);
        level.inputs.allocate(rows);
        most_terms = most(most_terms, rows * filter.columns.inputs_each());
      }
      terms.allocate(most_terms);
    }

    // A level is made so many columns at a time, even if some are not needed.
    int group(int level) const { return kChains * k.filters[level - 1].columns.up; }

    void make(int sample, int first_channel, int top, int left) {
      n = sample, channel = first_channel, lanes = least(kLanes<R>, k.y.channels - channel);
      affine = Affine<V>{};
      for (int lane = 0; lane < lanes; ++lane) {
        const auto [mean, scale, shift] = k.source.template affine<R>(n, channel + lane);
        affine.mean[lane] = mean, affine.scale[lane] = scale, affine.shift[lane] = shift;
      }
      const int columns = least(kTileColumns, k.y.width - left);
      for (int i = k.filter_count, first = left, width = columns;; --i) {
        levels[i].left = first, levels[i].width = width;
        for (int place = 0; place < levels[i].rows; ++place) levels[i].held[place] = INT32_MIN;
        if (i == 0) break;
        const Axis& axis = k.filters[i - 1].columns;
        first = axis.first_input(first), width = axis.inputs_for(width);
      }
      for (int y = top; y < least(top + kTileRows, k.y.height); ++y)
        write(row(k.filter_count, y), k.y.at(n, channel, y, left), columns);
    }

    const V* row(int i, int y) {
      Level& level = levels[i];
      const int place = y - floor_div(y, level.rows) * level.rows;
      V* values = level.values + place * level.pitch;
      if (level.held[place] != y) {
        level.held[place] = y;
        i ? filter(i, y, values) : read(y, values);
      }
      return values;
    }

    void filter(int i, int y, V* out) {
      const auto& [taps, rows, columns] = k.filters[i - 1];
      const Level& level = levels[i];
      const int top = rows.first_tap(y), count = ceil_div(rows.taps - top, rows.up);
      for (int a = 0, first = rows.first_input(y); a < count; ++a)
        level.inputs[a] = row(i - 1, first + a);
      // Columns that are `up` apart meet the same taps.
      for (int phase = 0; phase < columns.up; ++phase) {
        const int x = level.left + phase, skipped = columns.first_input(x) - levels[i - 1].left;
        Term* end = terms;
        for (int a = 0, left = columns.first_tap(x); a < count; ++a) {
          const R* own = taps + (top + a * rows.up) * columns.taps;
          const V* from = level.inputs[a] + skipped;
          for (int tap = left; tap < columns.taps; tap += columns.up) *end++ = {from++, own[tap]};
        }
        sum(end, columns, ceil_div(level.width - phase, columns.up), i == k.rectified, out + phase);
      }
    }

    void sum(const Term* end, Axis axis, int count, bool rectifies, V* out) const {
      const Activation<R> activation = k.source.activation;
      for (int first = 0; first < count; first += kChains) {
        V sums[kChains] = {};
        for (const Term* term = terms; term < end; ++term) {
          const V* from = term->from + first * axis.down;
          UNROLL for (int i = 0; i < kChains; ++i) sums[i] += term->weight * from[i * axis.down];
        }
        UNROLL for (int i = 0; i < kChains; ++i) {
          out[(first + i) * axis.up] = rectifies ? activation.leaky(sums[i]) : sums[i];
        }
      }
    }

    bool is_whole(Size channel_step) const { return channel_step == 1 && lanes == kLanes<R>; }

    void read(int y, V* out) const {
      const View<const R> x = k.source.x;
      const int left = levels[0].left, width = levels[0].width, border = k.border;
      const bool inside = y >= 0 && y < x.height + 2 * border, whole = is_whole(x.channel_step);
      const Size begin = most(-left, 0), end = inside ? x.width + 2 * border - left : 0;
      const R* line = x.at(n, channel, reflect(y - border, x.height));
      for (int i = 0; i < width; ++i) {
        V raw{};
        const R* pixel = line + reflect(left + i - border, x.width) * x.column_step;
        if (whole) {
          raw = load<V>(pixel);
          __builtin_prefetch(pixel + 2 * x.row_step, 0, 2);
        } else {
          for (int lane = 0; lane < lanes; ++lane) raw[lane] = pixel[lane * x.channel_step];
        }
        out[i] = i >= begin && i < end ? affine(raw) : V{};
      }
    }

    void write(const V* values, R* out, int columns) const {
      const Size step = k.y.column_step;
      if (is_whole(k.y.channel_step)) {
        for (int i = 0; i < columns; ++i) {
          store(out + i * step, values[i]);
          __builtin_prefetch(out + i * step + k.y.row_step, 1, 2);
        }
        return;
      }
      for (int lane = 0; lane < lanes; ++lane, out += k.y.channel_step)
        for (int i = 0; i < columns; ++i) out[i * step] = values[i][lane];
    }
  };
};

EXPORT(filtered_lrelu_float, FilteredLrelu<float>)
EXPORT(filtered_lrelu_double, FilteredLrelu<double>)
