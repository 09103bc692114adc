// A convolution on Hopper, with the norm before it and the statistics of the norm after it.
// docs/engine.md explains the design, and shape.cuh the words.

#include "common/hopper.cuh"
#include "conv/sinks.cuh"
#include "conv/sources.cuh"

// A step of the product takes two vectors of a chunk, which go by (tap across, tap down, vector).
// If their number is odd, the last comes twice, and meets zeros the second time.
constexpr int kTaps = kTapsY * kTapsX, kTerms = kTaps * kVectors, kSteps = (kTerms + 1) / 2;
constexpr int kChunkWeights = 2 * kSteps * kGroup;

__device__ constexpr int weights_of(int term) {
  return (term < kTerms ? term % kVectors * kTaps + term / kVectors : term) * kGroup;
}
__device__ constexpr int pixels_of(int term) {
  if (term == kTerms) --term;
  return place(term / kVectors % kTapsY, term / kVectors / kTapsY, term % kVectors);
}

// A slot of the ring goes round from vacant to landed to finished.
template <typename Sink>
struct Shared {
  typename Sink::Staging staging[kMultipliers];
  alignas(512) uint4 ring[kRing][kChunkSize];
  uint4 weights[kHeld][kChunks][kChunkWeights];
  Coefficients table;
  Barrier vacant[kRing], landed[kRing], finished[kRing];
  Barrier weights_landed[kChunks], table_written, turn[kMultipliers];

  __device__ void set_up(const uint4* all_weights, int slice) {
    constexpr int kWarps = kWarpgroup / kWarp, kBytes = sizeof(weights[0][0]);
    for (Barrier& each : vacant) each.reset(kHeld * kWarps);
    for (Barrier& each : landed) each.reset(1);
    for (Barrier& each : finished) each.reset(kFinishers);
    for (Barrier& each : weights_landed) each.reset(1);
    for (Barrier& each : turn) each.reset(kWarps);
    table_written.reset(kMultipliers * kWarpgroup);
    publish_shared();
    // Chunk by chunk, so that the first tile need not wait for them all.
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      weights_landed[chunk].expect(kHeld * kBytes);
      for (int held = 0; held < kHeld; ++held) {
        const uint4* from =
            all_weights + ((slice * kHeld + held) * kChunks + chunk) * kChunkWeights;
        copy_in(weights[held][chunk], from, kBytes, weights_landed[chunk]);
      }
    }
  }
};

template <typename Source, typename Sink>
struct Pipeline {
  const Source& source;
  const Sink& sink;
  Walk walk;
  Shared<Sink>& shared;

  __device__ void start_chunks() const {
    for (unsigned serial = 0; walk.has_chunk(serial); ++serial) {
      const int slot = serial % kRing;
      shared.vacant[slot].wait(serial / kRing - 1);
      source.start(walk.chunk(serial), shared.ring[slot], shared.landed[slot]);
    }
  }

  __device__ void finish_chunks() const {
    for (unsigned serial = 0; walk.has_chunk(serial); ++serial) {
      const int slot = serial % kRing;
      const Chunk chunk = walk.chunk(serial);
      const auto fetched = source.fetch(chunk);
      shared.table_written.wait(0);
      shared.landed[slot].wait(serial / kRing);
      source.finish(chunk, fetched, shared.table, shared.ring[slot]);
      publish_shared();
      shared.finished[slot].arrive();
    }
  }

  // A job is one group of one tile, and the multipliers have every other one. They take turns at
  // the tensor cores, unless they share each patch and the ring is too short to hold it for both.
  __device__ void make_tiles(int multiplier) const {
    constexpr bool kTakeTurns = kHeld == 1 || kChunks < kRing;
    constexpr int kWriters = kMultipliers / kHeld;  // of each group
    const int held = multiplier % kHeld, group = walk.slice * kHeld + held;
    typename Sink::Writer writer{sink, shared.staging[multiplier], walk.sample, group};
    for (int job = multiplier; walk.reaches(job / kHeld); job += kMultipliers) {
      const int step = job / kHeld;
      Product sums{};
      if (kTakeTurns) shared.turn[multiplier].wait((job - 1) >> 1);
      multiply(sums, step, group);
      if (kTakeTurns) shared.turn[1 - multiplier].arrive_as_warp();
      sums.wait();
      vacate((step + 1) * kChunks - 1);
      writer.take(sums, walk.corner(step));
    }
    writer.finish(walk.walker * kWriters + multiplier / kHeld, walk.tiles.walkers * kWriters);
    if (leads()) wait_for_copies_out();
  }

  // Starts all of one job's steps, and vacates each of its chunks but the last.
  __device__ void multiply(Product& sums, int step, int group) const {
    constexpr int kLead = 2;  // steps that keep the tensor cores busy while a slot is vacated
    const int shift = kUp ? place(group / kGroupsAcross, group % kGroupsAcross) : 0;
#pragma unroll 1
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const unsigned serial = step * kChunks + chunk, slot = serial % kRing;
      const unsigned weights = shared_address(shared.weights[group % kHeld][chunk]) / sizeof(uint4);
      const unsigned pixels = shared_address(shared.ring[slot] + shift) / sizeof(uint4);
      shared.weights_landed[chunk].wait(0);
      shared.finished[slot].wait(serial / kRing);
      sums.begin();
#pragma unroll
      for (int term = 0; term < kTerms; term += 2) {
        const unsigned a = weights_of(term), b = pixels_of(term);
        sums.add({weights + a, weights_of(term + 1) - a, 1, 8},
                 {pixels + b, pixels_of(term + 1) - b, kVectors, place(0, kStrideX)});
        if (kChunks > 1 && term / 2 + 1 == kLead) {
          sums.commit();
          sums.wait_for_all_but_last();
          if (chunk) vacate(serial - 1);
          if (Source::kKeepsChunks && leads() && chunk % kGroups == group)
            source.keep(walk.chunk(serial), shared.ring[slot]);
          sums.begin();
        }
      }
      sums.commit();
    }
  }

  __device__ void vacate(unsigned serial) const {
    if (Source::kKeepsChunks && leads()) wait_for_copies_out();
    shared.vacant[serial % kRing].arrive_as_warp();
  }
};

// Reads   weights  (kGroups, vectors of the channels, taps across, taps down, 64) vectors
//         and what sources.cuh says
// Writes  what sinks.cuh says
// One block a multiprocessor, which holds its weights for the whole of its `Walk`. Threads as in
// shape.cuh. May be launched early.
template <typename Source, typename Sink>
__global__ void __launch_bounds__(kThreads, 1)
    convolve(const __grid_constant__ Sink sink, const __grid_constant__ Source source, Tiles tiles,
             const uint4* weights) {
  static_assert(sizeof(Shared<Sink>) <= SHARED_BYTES && (kChunks > 1 || !Source::kKeepsChunks));
  extern __shared__ __align__(1024) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<Sink>*>(memory);
  const Pipeline<Source, Sink> pipeline{source, sink, Walk(tiles), shared};
  // The shuffle tells the compiler that a warp agrees on this, and so on its operands.
  const int warpgroup = __shfl_sync(~0u, threadIdx.x / kWarpgroup, 0);

  let_next_kernel_start();
  if (threadIdx.x == 0) shared.set_up(weights, pipeline.walk.slice);
  if (threadIdx.x == kWarp) source.prefetch(), sink.prefetch();
  __syncthreads();
  wait_for_last_kernel();

  if (warpgroup < kMultipliers) {
    source.prepare(shared.table, pipeline.walk.sample, threadIdx.x);
    shared.table_written.arrive();
    pipeline.make_tiles(warpgroup);
  } else if (threadIdx.x % kWarpgroup >= kWarp) {
    pipeline.finish_chunks();
  } else if (leads()) {
    pipeline.start_chunks();
  }
}
