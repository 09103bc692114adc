// How the threads of every norm kernel share a batch, in either layout.
//
// A block takes one sample, a tile of its channels, and one of `parts` interleaved shares of the
// slots. Within the block a thread has a lane, which fixes its channels from start to end, and a
// row, which is its first slot. It then moves in steps of parts × rows slots.
//
//                   a lane is     a slot is   neighbouring threads differ in
//   channels-last   V channels    a pixel     their lane
//   contiguous      a channel     V pixels    their row
//
// So a thread always moves V adjacent elements, and a batch of one can still fill the GPU.
#pragma once

#include "common/divisor.cuh"
#include "common/vector.cuh"
#include "norm/team.cuh"

// styleforge/ops/sweep.py chooses these.
struct Plan {
  long long pixels;  // in a plane
  int channels, tile;
  Divisor tiles, parts, lanes, rows;
  int stride;         // of a step, in elements
  int steps, longer;  // every thread takes `steps`, and those of the first `longer` slots one more
};

template <int V, bool kChannelsLast>
struct Sweep {
  static constexpr int kOwn = kChannelsLast ? V : 1;  // channels in a lane

  const Plan plan;
  int sample, part;
  int first_channel, channels;  // of the block
  int lane, row, steps;         // an idle thread has no steps
  size_t start;

  __device__ explicit Sweep(Plan plan) : plan(plan) {
    part = blockIdx.x % plan.parts;
    sample = blockIdx.x / plan.parts / plan.tiles;
    first_channel = blockIdx.x / plan.parts % plan.tiles * plan.tile;
    channels = min(plan.tile, plan.channels - first_channel);
    lane = kChannelsLast ? threadIdx.x % plan.lanes : threadIdx.x / plan.rows;
    row = kChannelsLast ? threadIdx.x / plan.lanes : threadIdx.x % plan.rows;
    const bool idle = row >= plan.rows || lane * kOwn >= channels;
    steps = idle ? 0 : plan.steps + (slot(0) < plan.longer);
    start = kChannelsLast ? (size_t(sample) * plan.pixels + slot(0)) * plan.channels + channel()
                          : plane(channel()) * plan.pixels + slot(0) * V;
  }

  // Which of the thread's channels element i of a vector belongs to.
  __device__ static constexpr int own(int i) { return i % kOwn; }

  __device__ int channel() const { return first_channel + lane * kOwn; }
  __device__ size_t plane(int channel) const { return size_t(sample) * plan.channels + channel; }
  __device__ size_t group(int channel, Divisor size) const {
    return size_t(sample) * (plan.channels / size) + channel / size;
  }
  __device__ int slot(int step) const { return (step * plan.parts + part) * plan.rows + row; }

  // Of the thread's vector at a step, in elements. A plane may have more than 2³¹.
  __device__ size_t offset(int step) const {
    return start + size_t(unsigned(step)) * unsigned(plan.stride);
  }

  // fetch(step) for kDepth steps, all in flight before any is used.
  template <int kDepth, typename Fetch>
  __device__ auto fetch_from(int first, Fetch fetch) const {
    Array<decltype(fetch(0)), kDepth> fetched;
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      if (first + k < steps) fetched[k] = fetch(first + k);
    }
    return fetched;
  }

  template <typename Fetched, int kDepth, typename Use>
  __device__ void use_from(int first, const Array<Fetched, kDepth>& fetched, Use use) const {
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      if (first + k < steps) use(first + k, fetched[k]);
    }
  }

  // use(step, fetch(step)) for every step. A first pass goes backwards and a second forwards, so
  // that each begins on the end that the one before it left in L2. Returns the first steps.
  template <int kDepth, typename Fetch, typename Use>
  __device__ auto backwards(Fetch fetch, Use use) const {
    for (int first = max(steps - 1, 0) / kDepth * kDepth;; first -= kDepth) {
      const auto fetched = fetch_from<kDepth>(first, fetch);
      use_from(first, fetched, use);
      if (first == 0) return fetched;
    }
  }

  // Takes the first steps ready fetched, so that their latency passes while it is being set up.
  template <typename Fetched, int kDepth, typename Fetch, typename Use>
  __device__ void forwards(Array<Fetched, kDepth> fetched, Fetch fetch, Use use) const {
    for (int first = 0;; first += kDepth) {
      use_from(first, fetched, use);
      if (first + kDepth >= steps) return;
      fetched = fetch_from<kDepth>(first + kDepth, fetch);
    }
  }

  // make(channel) for each of the thread's own channels. Thread i of the block works out channel i.
  template <typename Make>
  __device__ auto for_own_channels(Make make) const {
    __shared__ decltype(make(0)) made[THREADS];
    if (threadIdx.x < channels) made[threadIdx.x] = make(first_channel + threadIdx.x);
    __syncthreads();
    Array<decltype(make(0)), kOwn> mine;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) mine[i] = made[min(lane * kOwn + i, channels - 1)];
    return mine;
  }

  // Every thread brings a state for each of its own channels. For group g of the block's
  // channels, which come `size` to a group, one thread calls done(g, the merge of its states).
  template <typename States, typename Done>
  __device__ void merge_groups(const States& states, int size, int groups, Done done) const {
    auto first = states[0];
    __shared__ decltype(first) brought[kOwn][THREADS + 1];  // + 1 spreads a lane over the banks
#pragma unroll
    for (int i = 0; i < kOwn; ++i) brought[i][threadIdx.x] = states[i];
    __syncthreads();

    const Team team = Team::one_of(groups);
    const int g = team.index(), count = size * plan.rows;
    const auto state = team.merge(g < groups ? count : 0, [&](int i) {
      if constexpr (!kChannelsLast) return brought[0][g * count + i];
      const unsigned c = g * size + i / plan.rows;
      return brought[c % kOwn][i % plan.rows * plan.lanes + c / kOwn];
    });
    if (g < groups && team.leads()) done(g, state);
  }

  // The same for each channel, into `partials` (samples, channels, parts).
  template <typename States, typename State>
  __device__ void write_partials(const States& states, State* partials) const {
    merge_groups(states, 1, channels, [&](int c, State state) {
      partials[plane(first_channel + c) * plan.parts + part] = state;
    });
  }
};
