// The norms' reductions. One thread merges a few states, and a ReduceGroup of adjacent threads
// merges any number. The order is fixed, so the results are bitwise reproducible.
#pragma once

#include "common/vector.cuh"

// The host defines THREADS, the size of every block (styleforge/ops/_norm/launch_config.py).

// Merges fetch(0) to fetch(count − 1), for a count of 1 to N. This is latency-bound, so all the
// fetches are in flight at once, and the merges form a tree.
template <int N, typename Fetch>
__device__ auto merge_tree(int count, Fetch fetch) {
  decltype(fetch(0)) states[N] = {fetch(0)};
  if (count == 1) return states[0];
#pragma unroll
  for (int k = 1; k < N; ++k) {
    if (k < count) states[k] = fetch(k);
  }
#pragma unroll
  for (int distance = 1; distance < N; distance *= 2) {
#pragma unroll
    for (int k = 0; k + distance < N; k += 2 * distance) states[k].merge(states[k + distance]);
  }
  return states[0];
}

template <typename State>
__device__ State shuffle_down(State state, int distance) {
  int words[sizeof(State) / sizeof(int)];
  memcpy(words, &state, sizeof(State));
#pragma unroll
  for (int& word : words) word = __shfl_down_sync(~0u, word, distance);
  memcpy(&state, words, sizeof(State));
  return state;
}

struct ReduceGroup {
  int size;  // a power of two, up to THREADS

  // Returns the largest group of which `count` fit in a block.
  __device__ static ReduceGroup split_block(int count) {
    return {THREADS >> (32 - __clz(count - 1))};
  }

  __device__ int index() const { return groups_in(threadIdx.x); }
  __device__ int rank() const { return threadIdx.x & (size - 1); }
  __device__ bool is_leader() const { return rank() == 0; }

  // Returns this group's index among the groups of all blocks.
  __device__ size_t task(size_t block) const { return block * groups_in(THREADS) + index(); }

  // Returns the merge of fetch(0) to fetch(count − 1) in the group's leader. Every thread of the
  // block must call this, with a count of 0 if its group has no work. Groups larger than a warp may
  // call it only once in a kernel.
  template <typename Fetch>
  __device__ auto reduce(int count, Fetch fetch) const {
    using State = decltype(fetch(0));
    constexpr int kUnroll = 4;

    State state{};
#pragma unroll 1
    for (int first = rank(); first < count; first += kUnroll * size) {
      const int remaining = groups_in(count - first - 1) + 1;
      const State partial =
          merge_tree<kUnroll>(remaining, [&](int k) { return fetch(first + k * size); });
      if (first < size) state = partial;
      else state.merge(partial);
    }
    warp_reduce(state, min(size, kWarpSize));
    if (size <= kWarpSize) return state;

    __shared__ State warp_states[THREADS / kWarpSize];
    if (threadIdx.x % kWarpSize == 0) warp_states[threadIdx.x / kWarpSize] = state;
    __syncthreads();
    if (!is_leader()) return state;
    const State* group_states = warp_states + threadIdx.x / kWarpSize;
    return merge_tree<THREADS / kWarpSize>(size / kWarpSize,
                                           [&](int k) { return group_states[k]; });
  }

 private:
  __device__ int groups_in(int threads) const { return threads >> (31 - __clz(size)); }

  template <typename State>
  __device__ static void warp_reduce(State& state, int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      state.merge(shuffle_down(state, distance));
    }
  }
};
