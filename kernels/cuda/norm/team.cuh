// The norms' one reduction: a team of neighbouring threads merges a list of states. The order is
// fixed, so results repeat bit for bit.
#pragma once

// THREADS, the size of every block, is defined by the host (styleforge/ops/sweep.py).

constexpr int kWarp = 32;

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

  // The largest teams, within a warp, of which a block has `count`.
  __device__ static Team one_of(int count) {
    return {min(THREADS >> (32 - __clz(count - 1)), kWarp)};
  }

  __device__ int index() const { return threadIdx.x >> (31 - __clz(size)); }
  __device__ int rank() const { return threadIdx.x & (size - 1); }
  __device__ bool leads() const { return rank() == 0; }

  // Its index among the teams of many blocks.
  __device__ size_t task(unsigned block) const { return size_t(block) * (THREADS / size) + index(); }

  // The leader gets fetch(0) to fetch(count − 1), merged. Every thread of the block must call
  // this, a team with no work with a count of 0; for teams above a warp, once in a kernel.
  template <typename Fetch>
  __device__ auto merge(int count, Fetch fetch) const {
    using State = decltype(fetch(0));
    constexpr int kAtOnce = 4;  // fetches in flight: the time here is nearly all latency

    State state{};
    for (int first = rank(); first < count; first += kAtOnce * size) {
      State fetched[kAtOnce] = {};
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (first + k * size < count) fetched[k] = fetch(first + k * size);
      }
#pragma unroll
      for (const State& other : fetched) state.merge(other);
    }
    merge_lanes(state, min(size, kWarp));
    if (size <= kWarp) return state;

    __shared__ State of_warp[THREADS / kWarp];
    if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = state;
    __syncthreads();
    if (rank() < size / kWarp) state = of_warp[threadIdx.x / kWarp + rank()];
    merge_lanes(state, size / kWarp);
    return state;
  }

 private:
  template <typename State>
  __device__ static void merge_lanes(State& state, int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      state.merge(shuffle_down(state, distance));
    }
  }
};
