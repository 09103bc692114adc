// The mapping of threads to elements that every norm kernel uses, in either memory format.
//
// A block takes one sample, a tile of its channels, and one of `parts` interleaved subsets of the
// slots (spatial positions). Its threads form a 2-D grid: a thread's column fixes its channels for
// the whole kernel, and its row is its first slot. Each step then advances by parts × rows slots.
//
//                   a column is   a slot is   adjacent threads differ in
//   channels-last   V channels    a pixel     their column
//   contiguous      a channel     V pixels    their row
//
// So a thread always accesses V adjacent elements, and a batch of one can still fill the GPU.
#pragma once

#include "common/divisor.cuh"
#include "common/vector.cuh"
#include "norm/reduce_group.cuh"

// styleforge/ops/_norm/launch_config.py chooses these.
struct LaunchConfig {
  long long pixels;  // in a plane
  int channels, tile;
  Divisor tiles, parts, columns, rows;
  int stride;            // of a step, in elements
  int steps, remainder;  // Threads starting in the first `remainder` slots take `steps` + 1.
};

template <int V, bool kChannelsLast>
struct ThreadMap {
  static constexpr int kThreadChannels = kChannelsLast ? V : 1;

  const LaunchConfig config;
  int sample, part;
  int first_channel, channels;  // of the block
  int column, row, steps;       // An idle thread has no steps.
  size_t start;

  __device__ explicit ThreadMap(LaunchConfig config) : config(config) {
    part = blockIdx.x % config.parts;
    sample = blockIdx.x / config.parts / config.tiles;
    first_channel = blockIdx.x / config.parts % config.tiles * config.tile;
    channels = min(config.tile, config.channels - first_channel);
    column = kChannelsLast ? threadIdx.x % config.columns : threadIdx.x / config.rows;
    row = kChannelsLast ? threadIdx.x / config.columns : threadIdx.x % config.rows;
    const bool idle = row >= config.rows || column * kThreadChannels >= channels;
    steps = idle ? 0 : config.steps + (slot(0) < config.remainder);
    start = kChannelsLast ? (size_t(sample) * config.pixels + slot(0)) * config.channels + channel()
                          : plane(channel()) * config.pixels + slot(0) * V;
  }

  // Returns which of the thread's channels element i of a vector belongs to.
  __device__ static constexpr int channel_of(int i) { return i % kThreadChannels; }

  __device__ int channel() const { return first_channel + column * kThreadChannels; }
  __device__ size_t plane(int channel) const { return size_t(sample) * config.channels + channel; }
  __device__ size_t group(int channel, Divisor size) const {
    return size_t(sample) * (config.channels / size) + channel / size;
  }
  __device__ int slot(int step) const { return (step * config.parts + part) * config.rows + row; }

  // Returns the offset of the thread's vector at a step, in elements. A plane may have over 2³¹.
  __device__ size_t offset(int step) const {
    return start + size_t(unsigned(step)) * unsigned(config.stride);
  }

  // Calls fetch(step) for kDepth steps, so that all the loads are in flight before any is used.
  template <int kDepth, typename Fetch>
  __device__ auto fetch_steps(int first, Fetch fetch) const {
    Array<decltype(fetch(0)), kDepth> fetched;
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      if (first + k < steps) fetched[k] = fetch(first + k);
    }
    return fetched;
  }

  template <typename Fetched, int kDepth, typename Use>
  __device__ void use_steps(int first, const Array<Fetched, kDepth>& fetched, Use use) const {
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      if (first + k < steps) use(first + k, fetched[k]);
    }
  }

  // Calls use(step, fetch(step)) for every step. A first pass runs in reverse and a second
  // forwards, so that each starts on the data that the previous one left in L2. Returns the fetched
  // values of the first kDepth steps.
  template <int kDepth, typename Fetch, typename Use>
  __device__ auto for_each_reverse(Fetch fetch, Use use) const {
    for (int first = max(steps - 1, 0) / kDepth * kDepth;; first -= kDepth) {
      const auto fetched = fetch_steps<kDepth>(first, fetch);
      use_steps(first, fetched, use);
      if (first == 0) return fetched;
    }
  }

  // The caller passes the first kDepth steps already fetched, so its set-up hides their latency.
  template <typename Fetched, int kDepth, typename Fetch, typename Use>
  __device__ void for_each_forward(Array<Fetched, kDepth> fetched, Fetch fetch, Use use) const {
    for (int first = 0;; first += kDepth) {
      use_steps(first, fetched, use);
      if (first + kDepth >= steps) return;
      fetched = fetch_steps<kDepth>(first + kDepth, fetch);
    }
  }

  // Returns compute(channel) for each of the thread's channels. Thread i of the block computes
  // channel i, and the results are exchanged through shared memory.
  template <typename Compute>
  __device__ auto per_channel(Compute compute) const {
    __shared__ decltype(compute(0)) block_values[THREADS];
    if (threadIdx.x < channels) block_values[threadIdx.x] = compute(first_channel + threadIdx.x);
    __syncthreads();
    Array<decltype(compute(0)), kThreadChannels> thread_values;
#pragma unroll
    for (int i = 0; i < kThreadChannels; ++i)
      thread_values[i] = block_values[min(column * kThreadChannels + i, channels - 1)];
    return thread_values;
  }

  // Every thread passes a state for each of its channels. The block's channels form `groups` groups
  // of `size`. For each group g, one thread calls done(g, the merge of the group's states).
  template <typename States, typename Done>
  __device__ void merge_groups(const States& states, int size, int groups, Done done) const {
    auto first = states[0];
    // The padding element puts a thread's channels in different banks.
    __shared__ decltype(first) block_states[kThreadChannels][THREADS + 1];
#pragma unroll
    for (int i = 0; i < kThreadChannels; ++i) block_states[i][threadIdx.x] = states[i];
    __syncthreads();

    const ReduceGroup reducer = ReduceGroup::split_block(groups);
    const int g = reducer.index(), count = size * config.rows;
    const auto state = reducer.reduce(g < groups ? count : 0, [&](int i) {
      if constexpr (!kChannelsLast) return block_states[0][g * count + i];
      const unsigned c = g * size + i / config.rows;
      return block_states[c % kThreadChannels]
                         [i % config.rows * config.columns + c / kThreadChannels];
    });
    if (g < groups && reducer.is_leader()) done(g, state);
  }

  // Merges the states of each channel, and writes them to `partials` (samples, channels, parts).
  template <typename States, typename State>
  __device__ void write_partials(const States& states, State* partials) const {
    merge_groups(states, 1, channels, [&](int c, State state) {
      partials[plane(first_channel + c) * config.parts + part] = state;
    });
  }
};
