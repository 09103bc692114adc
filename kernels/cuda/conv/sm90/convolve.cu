// A persistent, warp-specialised implicit-GEMM convolution for Hopper. It applies the previous
// layer's deferred norm to its input, and its epilogue computes the moments for the next norm.
// docs/engine.md explains the design, and conv/shape.cuh defines the terms.
//
// Constraints:
// - It needs sm_90a (TMA and wgmma). Maps and weights are float16, and accumulation is float32.
// - A 3×3 filter takes 32, 64 or 128 input channels. It has 32, 64 or 128 outputs at stride 1, 64
//   or 128 at stride 2, and 32 or 64 after nearest-neighbour upsampling by 2.
// - A 5×5 or 9×9 filter has stride 1, and maps 3 channels (uint8) to 32, or 32 to 3 (uint8).
// - The resident weights, the epilogue's staging and at least three pipeline stages must fit in
//   227 KiB of shared memory.
// - Maps are plain channels-last, and padding is by reflection. An input map without a deferred
//   norm must already have its border of one pixel.
// - Only a 3×3 with a deferred norm can save its input or add a skip. Saving needs more than one
//   chunk per patch, and a skip must be an input that an earlier convolution saved.
// - Channels, taps and strides are compile-time macros. The batch, height and width are arguments.

#include "common/hopper.cuh"
#include "conv/epilogues.cuh"
#include "conv/sm90/loader.cuh"
#include "conv/sm90/store.cuh"

// Two consumer warpgroups alternate (ping-pong): one runs its MMAs while the other runs its
// epilogue. The third warpgroup transforms the chunks. No warp is left to be a producer, since
// the accumulator's registers allow only twelve. So the consumer that frees a stage refills it.
constexpr int kConsumers = kThreads / kWarpgroupSize - 1;

// Each wgmma step covers two of a chunk's K vectors, which are ordered by (tap x, tap y, vector).
// If their number is odd, the last is read twice, the second time with zero weights.
constexpr int kTaps = kTapsY * kTapsX, kKVectors = kTaps * kChunkVectors;
constexpr int kMmaSteps = (kKVectors + 1) / 2;
constexpr int kChunkWeights = 2 * kMmaSteps * kGroupSize;

__device__ constexpr int weight_offset(int k) {
  return (k < kKVectors ? k % kChunkVectors * kTaps + k / kChunkVectors : k) * kGroupSize;
}
__device__ constexpr int pixel_offset(int k) {
  if (k == kKVectors) --k;
  return chunk_offset(k / kChunkVectors % kTapsY, k / kChunkVectors / kTapsY, k % kChunkVectors);
}

// A pipeline stage cycles through three mbarriers: whoever fills it waits on `empty`, the transform
// warps on `full` after a TMA load, and the consumers on `transformed`.
template <typename Epilogue>
struct SharedStorage {
  typename Epilogue::Staging staging[kConsumers];
  alignas(512) uint4 stages[kStages][kChunkSize];
  uint4 weights[kResidentGroups][kChunks][kChunkWeights];
  Coefficients coeffs;
  Mbarrier empty[kStages], full[kStages], transformed[kStages];
  Mbarrier weights_full[kChunks], coeffs_ready, mma_order[kConsumers];

  __device__ void init(const uint4* all_weights, int slice) {
    constexpr int kWarps = kWarpgroupSize / kWarpSize, kBytes = sizeof(weights[0][0]);
    for (Mbarrier& barrier : empty) barrier.init(kResidentGroups * kWarps);
    for (Mbarrier& barrier : full) barrier.init(1);
    for (Mbarrier& barrier : transformed) barrier.init(kTransformThreads);
    for (Mbarrier& barrier : weights_full) barrier.init(1);
    for (Mbarrier& barrier : mma_order) barrier.init(kWarps);
    coeffs_ready.init(kConsumers * kWarpgroupSize);
    fence_proxy_async();
    // The weights load chunk by chunk, so that the first tile need not wait for them all.
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      weights_full[chunk].arrive_expect_tx(kResidentGroups * kBytes);
      for (int resident = 0; resident < kResidentGroups; ++resident) {
        const uint4* src =
            all_weights + ((slice * kResidentGroups + resident) * kChunks + chunk) * kChunkWeights;
        tma_load_bulk(weights[resident][chunk], src, kBytes, weights_full[chunk]);
      }
    }
  }
};

template <typename Loader, typename Epilogue>
struct Pipeline {
  const Loader& loader;
  const Epilogue& epilogue;
  TileScheduler scheduler;
  SharedStorage<Epilogue>& shared;

  __device__ void issue_load(unsigned seq) const {
    const int stage = seq % kStages;
    if (!scheduler.has_chunk(seq)) return;
    const Chunk chunk = scheduler.chunk(seq);
    shared.empty[stage].wait(seq / kStages - 1);
    loader.issue_load(chunk, shared.stages[stage], shared.full[stage]);
  }

  __device__ void transform() const {
    if constexpr (kReadsPixels) {
      for_each_chunk([&](unsigned seq, int stage) {
        const auto fetched = loader.load_registers(scheduler.chunk(seq));
        shared.empty[stage].wait(seq / kStages - 1);
        loader.transform(fetched, shared.stages[stage]);
      });
    } else {
      if (is_leader())
        for (int seq = 0; seq < kStages; ++seq) issue_load(seq);
      // The skip is loaded a chunk ahead, which hides its latency.
      const auto offsets = loader.offsets();
      auto skips = loader.load_registers(scheduler.chunk(0), offsets);
      shared.coeffs_ready.wait(0);
      for_each_chunk([&](unsigned seq, int stage) {
        const Chunk next = scheduler.chunk(seq + scheduler.has_chunk(seq + 1));
        const auto next_skips = loader.load_registers(next, offsets);
        shared.full[stage].wait(seq / kStages);
        loader.transform(scheduler.chunk(seq), skips, shared.coeffs, shared.stages[stage]);
        skips = next_skips;
      });
    }
  }

  template <typename Transform>
  __device__ void for_each_chunk(Transform transform) const {
    for (unsigned seq = 0; scheduler.has_chunk(seq); ++seq) {
      transform(seq, seq % kStages);
      fence_proxy_async();
      shared.transformed[seq % kStages].arrive();
    }
  }

  // A work item is one group of one tile, and the two consumers take alternate items. They
  // ping-pong on the tensor cores, unless they share each patch and there are too few stages to
  // hold it for both.
  __device__ void consume(int consumer) const {
    constexpr bool kPingPong = kResidentGroups == 1 || kChunks < kStages;
    const int resident = consumer % kResidentGroups;
    const int group = scheduler.slice * kResidentGroups + resident;
    typename Epilogue::Writer writer{epilogue, shared.staging[consumer], scheduler.sample, group};
    for (int work = consumer; scheduler.has_tile(work / kResidentGroups); work += kConsumers) {
      const int iter = work / kResidentGroups;
      WgmmaAccumulator acc{};
      if (kPingPong) shared.mma_order[consumer].wait((work - 1) >> 1);
      mainloop(acc, iter, group);
      if (kPingPong) shared.mma_order[1 - consumer].arrive_per_warp();
      acc.wait();
      release((iter + 1) * kChunks - 1);
      writer.store_tile(acc, scheduler.origin(iter));
    }
    writer.add_moments();
    if (is_leader()) tma_store_wait();
  }

  // Issues all the MMAs of one work item, and releases the stage of each chunk but the last.
  __device__ void mainloop(WgmmaAccumulator& acc, int iter, int group) const {
    constexpr int kLeadSteps = 4;  // MMAs that keep the tensor cores busy during a stage's release
    static_assert(kChunks == 1 || kLeadSteps <= kMmaSteps, "A stage would never be released.");
#pragma unroll 1
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const unsigned seq = iter * kChunks + chunk, stage = seq % kStages;
      const unsigned weights =
          shared_address(shared.weights[group % kResidentGroups][chunk]) / sizeof(uint4);
      const unsigned pixels =
          shared_address(shared.stages[stage] + group_offset(group)) / sizeof(uint4);
      shared.weights_full[chunk].wait(0);
      shared.transformed[stage].wait(seq / kStages);
      acc.fence();
#pragma unroll
      for (int k = 0; k < kKVectors; k += 2) {
        const unsigned a = weight_offset(k), b = pixel_offset(k);
        acc.mma({weights + a, weight_offset(k + 1) - a, 1, 8},
                {pixels + b, pixel_offset(k + 1) - b, kChunkVectors, chunk_offset(0, kStrideX)});
        if (kChunks > 1 && k / 2 + 1 == kLeadSteps) {
          acc.commit();
          acc.wait_for_all_but_last();
          if (chunk) release(seq - 1);
          if constexpr (Loader::kSavesChunks) {
            if (is_leader() && chunk % kGroups == group)
              loader.save(scheduler.chunk(seq), shared.stages[stage]);
          }
          acc.fence();
        }
      }
      acc.commit();
    }
  }

  // The last of the warps that read a chunk loads the next one into its stage.
  __device__ void release(unsigned seq) const {
    constexpr int kReaders = kResidentGroups * kWarpgroupSize;
    if (Loader::kSavesChunks && is_leader()) tma_store_wait();
    shared.empty[seq % kStages].arrive_per_warp();
    if constexpr (!kReadsPixels) {
      if (threadIdx.x % kReaders == kReaders - kWarpSize) issue_load(seq + kStages);
      __syncwarp();
    }
  }
};

// Reads   weights  (kGroups, channel vectors, taps x, taps y, 64) vectors
//         and the loader's inputs
// Writes  the epilogue's outputs
// Each SM runs one persistent block, whose weights stay in shared memory for all its tiles.
// The kernel supports PDL.
template <typename Loader, typename Epilogue>
__global__ void __launch_bounds__(kThreads, 1)
    convolve(const __grid_constant__ Epilogue epilogue, const __grid_constant__ Loader loader,
             TileGrid grid, const uint4* weights) {
  static_assert(sizeof(SharedStorage<Epilogue>) <= SHARED_BYTES &&
                (kChunks > 1 || !Loader::kSavesChunks));
  extern __shared__ __align__(1024) unsigned char memory[];
  auto& shared = *reinterpret_cast<SharedStorage<Epilogue>*>(memory);
  const Pipeline<Loader, Epilogue> pipeline{loader, epilogue, TileScheduler(grid), shared};
  // The shuffle tells the compiler that this index is warp-uniform, and so are the wgmma operands.
  const int warpgroup = __shfl_sync(~0u, threadIdx.x / kWarpgroupSize, 0);

  pdl_launch_dependents();
  if (threadIdx.x == 0) shared.init(weights, pipeline.scheduler.slice);
  if (threadIdx.x == kWarpSize) {
    if constexpr (!kReadsPixels) loader.x.prefetch_descriptor();
    if constexpr (kOutputs != kRgb) epilogue.y.cells.prefetch_descriptor();
  }
  __syncthreads();
  pdl_wait();

  if (warpgroup < kConsumers) {
    loader.init_coefficients(shared.coeffs, pipeline.scheduler.sample);
    shared.coeffs_ready.arrive();
    pipeline.consume(warpgroup);
  } else {
    pipeline.transform();
  }
}
