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

template <typename Sink>
struct Shared {
  typename Sink::Staging staging[kMultipliers];
  uint4 weights[kHeld][kChunks][kChunkWeights];
  uint4 ring[kRing][kChunkSize];
  Coefficients table;
  Barrier landed[kChunks], vacant[kRing], filled[kRing], turn[kMultipliers];
};

template <typename Sink>
__device__ void set_up(Shared<Sink>& shared, const uint4* weights) {
  constexpr int kWarps = kWarpgroup / kWarp;
  for (Barrier& each : shared.landed) each.reset(1);
  for (Barrier& each : shared.vacant) each.reset(kHeld * kWarps);
  for (Barrier& each : shared.filled) each.reset(kLoaders / kWarp);
  for (Barrier& each : shared.turn) each.reset(kWarps);
  publish_shared();
  // Chunk by chunk, so that the first tile need not wait for them all.
  constexpr int kBytes = sizeof(shared.weights[0][0]);
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    shared.landed[chunk].expect(kHeld * kBytes);
    for (int held = 0; held < kHeld; ++held) {
      const uint4* from = weights + (held * kChunks + chunk) * kChunkWeights;
      copy_in(shared.weights[held][chunk], from, kBytes, shared.landed[chunk]);
    }
  }
}

template <typename Source, typename Sink>
__device__ void load_patches(const Source& source, const Walk& walk, Shared<Sink>& shared) {
#if PIPE
  auto places = source.locate(walk.corner(0));
  auto fetched = source.fetch(walk, places, 0);
  for (int step = 0; walk.reaches(step); ++step) {
    if (AHEAD && walk.reaches(step + AHEAD)) source.announce(walk, walk.corner(step + AHEAD));
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const unsigned serial = step * kChunks + chunk, slot = serial % kRing;
      const auto now = fetched;
      const auto here = places;
      if (chunk + 1 < kChunks) fetched = source.fetch(walk, places, chunk + 1);
      else if (walk.reaches(step + 1)) {
        places = source.locate(walk.corner(step + 1));
        fetched = source.fetch(walk, places, 0);
      }
      shared.vacant[slot].wait(serial / kRing);
      source.write(walk, here, chunk, now, shared.table, shared.ring[slot]);
      if (FENCE == 0) publish_shared();
      shared.filled[slot].arrive();
    }
  }
#else
  for (int step = 0; walk.reaches(step); ++step) {
    if (DRY & 1) {
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        const unsigned serial = step * kChunks + chunk, slot = serial % kRing;
        shared.vacant[slot].wait(serial / kRing);
        if (serial < kRing) source.write(walk, source.locate(walk.corner(step)), chunk, source.fetch(walk, source.locate(walk.corner(step)), chunk), shared.table, shared.ring[slot]);
        shared.filled[slot].arrive();
      }
      continue;
    }
    if (AHEAD && walk.reaches(step + AHEAD)) source.announce(walk, walk.corner(step + AHEAD));
    const auto places = source.locate(walk.corner(step));
#pragma unroll 1
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const unsigned serial = step * kChunks + chunk, slot = serial % kRing;
      const auto fetched = source.fetch(walk, places, chunk);
      shared.vacant[slot].wait(serial / kRing);
      source.write(walk, places, chunk, fetched, shared.table, shared.ring[slot]);
      if (FENCE == 0) publish_shared();
      shared.filled[slot].arrive();
    }
  }
#endif
}

// Starts all of one tile's steps, and frees each of its chunks but the last.
template <typename Sink>
__device__ void multiply(Product& sums, Shared<Sink>& shared, int step, int held, int shift) {
  constexpr int kLead = 2;  // steps that keep the tensor cores busy while a chunk is handed back
#pragma unroll 1
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    const unsigned serial = step * kChunks + chunk, slot = serial % kRing;
    const unsigned weights = shared_address(shared.weights[held][chunk]) / sizeof(uint4);
    const unsigned pixels = shared_address(shared.ring[slot] + shift) / sizeof(uint4);
    shared.landed[chunk].wait(0);
    shared.filled[slot].wait(serial / kRing);
    if (FENCE == 1) publish_shared();
    sums.begin();
#pragma unroll
    for (int term = 0; term < kTerms; term += 2) {
      const unsigned a = weights_of(term), b = pixels_of(term);
      if (!(DRY & 4) || term == 0) sums.add({weights + a, weights_of(term + 1) - a, 8},
               {pixels + b, pixels_of(term + 1) - b, place(0, kStrideX, 0)});
      if (kChunks > 1 && term / 2 + 1 == kLead) {
        sums.commit();
        sums.wait_for_all_but_last();
        if (chunk) shared.vacant[(serial - 1) % kRing].arrive();
        sums.begin();
      }
    }
    sums.commit();
  }
}

// Holding two groups, the multipliers take one each, of every tile. Holding one, they take turns.
template <typename Sink>
__device__ void make_tiles(const Sink& sink, const Walk& walk, Shared<Sink>& shared, int multiplier) {
  constexpr int kTakers = kMultipliers / kHeld;
  const int held = multiplier % kHeld, taker = multiplier / kHeld, group = walk.slice * kHeld + held;
  const int shift = kUp ? place(group / kGroupsAcross, group % kGroupsAcross, 0) : 0;
  typename Sink::Writer writer{sink, shared.staging[multiplier], walk.sample, group};
  for (int step = taker; walk.reaches(step); step += kTakers) {
    Product sums{};
    if (kTakers > 1) shared.turn[taker].wait((step - 1) >> 1);
    multiply(sums, shared, step, held, shift);
    if (kTakers > 1) shared.turn[1 - taker].arrive();
    sums.wait();
    shared.vacant[unsigned((step + 1) * kChunks - 1) % kRing].arrive();
    if (!(DRY & 2) || walk.tiles.count < 0) writer.take(sums, walk.corner(step));
  }
  writer.finish(walk.walker * kTakers + taker, walk.tiles.walkers * kTakers);
}

// Reads   weights  (kGroups, vectors of the channels, taps across, taps down, 64) vectors
//         and what sources.cuh says
// Writes  what sinks.cuh says
// One block a multiprocessor, which keeps its weights for the whole of its `Walk`. Loaders fill the
// ring through their registers, where the norm is applied. May be launched early.
template <typename Source, typename Sink>
__global__ void __launch_bounds__(kThreads, 1)
    convolve(const __grid_constant__ Sink sink, const __grid_constant__ Source source, Tiles tiles,
             const uint4* weights) {
  static_assert(sizeof(Shared<Sink>) <= SHARED_BYTES);
  extern __shared__ __align__(1024) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<Sink>*>(memory);
  const Walk walk(tiles);
  // The shuffle tells the compiler that a warp agrees on this, and so on its operands.
  const int warpgroup = __shfl_sync(~0u, threadIdx.x / kWarpgroup, 0);

  let_next_kernel_start();
  if (threadIdx.x == 0) set_up(shared, weights + walk.slice * kHeld * kChunks * kChunkWeights);
  __syncthreads();
  wait_for_last_kernel();

  if (warpgroup >= kMultipliers) {
    load_patches(source, walk, shared);
  } else {
    // The ring opens only once the table is there. Meanwhile the loaders fetch their first chunk.
    source.prepare(shared.table, walk.sample, threadIdx.x);
    if (warpgroup < kHeld)
      for (Barrier& each : shared.vacant) each.arrive();
    make_tiles(sink, walk, shared, warpgroup);
  }
}
