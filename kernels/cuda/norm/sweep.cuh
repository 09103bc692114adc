// How the threads of every norm kernel share a channels-last batch.
//
//   threadIdx.x, blockIdx.y   V adjacent channels, which the thread keeps from start to end
//   threadIdx.y, blockIdx.x   a sample, and a first slot in it
//
// A sample is spread over `parts` blocks, so that a batch of one fills the GPU. They stride through
// it together, which keeps the traffic in one moving window and lets the next kernel start on
// whichever end is still in L2.
#pragma once

// THREADS, the size of a block, is defined by the host (styleforge/ops/norm.py).

// Loads that a thread issues before it uses the first. Four 16-byte loads from each of about 1024
// resident threads are enough to cover the latency of HBM.
constexpr int kInFlight = 4;

template <int V>
struct Sweep {
  int sample, part;
  int channel;       // the first of this thread's V; threads of the last tile may be past the end
  int first, stride;  // in slots

  __device__ explicit Sweep(int parts)
      : sample(blockIdx.x / parts),
        part(blockIdx.x % parts),
        channel((blockIdx.y * blockDim.x + threadIdx.x) * V),
        first(part * blockDim.y + threadIdx.y),
        stride(parts * blockDim.y) {}
};

// Merges the states of the threads that have the same channels; row 0 gets the result. The order
// is fixed, so results repeat bit for bit. blockDim.y is a power of two.
template <typename State>
__device__ void merge_rows(State& state) {
  __shared__ State states[THREADS];
  const int self = threadIdx.y * blockDim.x + threadIdx.x;
  for (int half = blockDim.y / 2; half > 0; half /= 2) {
    // Each row is written once, in the round in which it retires, so one barrier a round will do.
    if (threadIdx.y >= half && threadIdx.y < 2 * half) states[self] = state;
    __syncthreads();
    if (threadIdx.y < half) state.merge(states[self + half * blockDim.x]);
  }
}
