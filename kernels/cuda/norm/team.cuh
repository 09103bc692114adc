// The norms' reductions: one thread merges a few states, and a team of neighbouring threads any
// number. The order is fixed, so results repeat bit for bit.
#pragma once

#include "common/vector.cuh"

// THREADS, the size of every block, is defined by the host (styleforge/ops/sweep.py).

// fetch(0) to fetch(count − 1), for a count of 1 to N. The time here is nearly all latency, so the
// fetches are all in flight at once, and the merges form a tree.
template <int N, typename Fetch>
__device__ auto merge_few(int count, Fetch fetch) {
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

struct Team {
  int size;  // a power of two, up to THREADS

  // The largest teams of which a block has `count`.
  __device__ static Team one_of(int count) { return {THREADS >> (32 - __clz(count - 1))}; }

  __device__ int index() const { return teams_in(threadIdx.x); }
  __device__ int rank() const { return threadIdx.x & (size - 1); }
  __device__ bool leads() const { return rank() == 0; }

  // Its index among the teams of many blocks.
  __device__ size_t task(size_t block) const { return block * teams_in(THREADS) + index(); }

  // The leader gets fetch(0) to fetch(count − 1), merged. Every thread of the block must call
  // this, a team with no work with a count of 0; for teams above a warp, once in a kernel.
  template <typename Fetch>
  __device__ auto merge(int count, Fetch fetch) const {
    using State = decltype(fetch(0));
    constexpr int kAtOnce = 4;

    State state{};
#pragma unroll 1
    for (int first = rank(); first < count; first += kAtOnce * size) {
      const int left = teams_in(count - first - 1) + 1;
      const State few = merge_few<kAtOnce>(left, [&](int k) { return fetch(first + k * size); });
      if (first < size) state = few;
      else state.merge(few);
    }
    merge_lanes(state, min(size, kWarp));
    if (size <= kWarp) return state;

    __shared__ State of_warp[THREADS / kWarp];
    if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = state;
    __syncthreads();
    if (!leads()) return state;
    const State* ours = of_warp + threadIdx.x / kWarp;
    return merge_few<THREADS / kWarp>(size / kWarp, [&](int k) { return ours[k]; });
  }

 private:
  __device__ int teams_in(int threads) const { return threads >> (31 - __clz(size)); }

  template <typename State>
  __device__ static void merge_lanes(State& state, int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      state.merge(shuffle_down(state, distance));
    }
  }
};
