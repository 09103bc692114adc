// A persistent implicit-GEMM convolution on mma.sync, for every GPU from sm_75 on. It applies
// the previous layer's deferred norm to its input, and its epilogue computes the moments for the
// next norm. docs/engine.md explains the design, and conv/shape.cuh defines the terms.
//
// Constraints:
// - It needs sm_75. Maps and weights are float16, and accumulation is float32.
// - It takes the shapes that sm90/convolve.cu lists. Maps and skips are plain channels-last.
// - A warpgroup computes one group, and two warpgroups fill an SM's registers. They are one block
//   and share each patch, or if the layer has a single group, they are two blocks.
// - One pipeline stage must fit in shared memory. The weights never enter it.
// - Only a 3×3 with a deferred norm can save its input, and only one on 128 channels add a skip.
// - Channels, taps and strides are compile-time macros. The batch, height and width are arguments.

#include "common/hopper.cuh"
#include "conv/epilogues.cuh"
#include "conv/sm80/loader.cuh"
#include "conv/sm80/store.cuh"

// A step multiplies two K vectors by all the horizontal taps. They are the chunk's two vectors in
// one row, or in a photo, whose chunk has one, that vector in two rows. If those rows are odd in
// number, the last is read twice, the second time with zero weights.
static_assert(kChunkVectors == (kReadsPixels ? 1 : 2));
constexpr int kStepRows = 2 / kChunkVectors, kSteps = (kTapsY + kStepRows - 1) / kStepRows;

__device__ constexpr int second_vector_offset(int step) {
  return kReadsPixels ? chunk_offset(2 * step + 1 < kTapsY, 0) : chunk_offset(0, 0, 1);
}

// Streams a group's weights from L2 into registers, over and over. A warp has sixteen rows to
// itself, so shared memory would save no traffic. The stream is a whole chunk ahead, because a load
// returns only after all earlier ones, which may have gone to DRAM. A photo's weights stay in L1.
struct WeightStream {
  static constexpr int kAhead = kReadsPixels ? 1 : kSteps;
  static constexpr int kChunkWeights = kSteps * kTapsX * kWarpgroupSize;
  using Fragments = Array<uint4, kTapsX>;

  const uint4* first;
  Fragments ahead[kAhead];

  __device__ WeightStream(const uint4* weights, int group)
      : first(weights + group * kChunks * kChunkWeights + threadIdx.x % kWarpgroupSize) {
#pragma unroll
    for (int step = 0; step < kAhead; ++step) ahead[step] = load(0, step);
  }

  __device__ Fragments take(int chunk, int step) {
    const Fragments taken = ahead[step % kAhead];
    const int later = step + kAhead;
    ahead[step % kAhead] = load(unsigned(chunk + later / kSteps) % kChunks, later % kSteps);
    return taken;
  }

  __device__ Fragments load(int chunk, int step) const {
    const uint4* src = first + chunk * kChunkWeights;
    Fragments fragments;
#pragma unroll
    for (int tap = 0; tap < kTapsX; ++tap)
      fragments[tap] = __ldg(src + (step * kTapsX + tap) * kWarpgroupSize);
    return fragments;
  }
};

// Multiplies every kStrideX-th column of the patch, from `rows` on, by the taps that meet it. A
// column is loaded once and serves each of those taps, each time for another column of the tile.
template <int kPhase>
__device__ void multiply_columns(Accumulator& acc, const WeightStream::Fragments& a,
                                 const uint4* rows) {
  constexpr int kTaps = (kTapsX - kPhase + kStrideX - 1) / kStrideX;
  constexpr int kColumns = kTileColumns + kTaps - 1, kBatch = 8;
  uint2 b[kColumns + 1];
#pragma unroll
  for (int first = 0; first < kTileColumns; first += kBatch) {
#pragma unroll
    for (int i = first ? first + kTaps / 2 * 2 : 0; i < first + kBatch + kTaps - 1; i += 2) {
      const uint4* column = rows + chunk_offset(0, i * kStrideX + kPhase);
      if (i + 1 < kColumns) ldmatrix(column, b[i], b[i + 1]);
      else ldmatrix(column, b[i]);
    }
#pragma unroll
    for (int i = 0; i < kTaps * kBatch; ++i) {
      const int tap = i / kBatch, x = first + i % kBatch;
      mma_m16n8k16(acc, x, a[tap * kStrideX + kPhase], b[x + tap]);
    }
    __syncwarp();  // ptxas would otherwise load all the columns first, and spill.
  }
}

// Adds one chunk's products to the Accumulator. A lane gives ldmatrix one row of the tile, one of
// the step's two vectors and one of two columns.
__device__ void multiply(Accumulator& acc, WeightStream& weights, int chunk, const uint4* pixels) {
  const int lane = threadIdx.x % kWarpSize;
  pixels += lane % 8 * chunk_offset(kStrideY, 0) + lane / 16 * chunk_offset(0, kStrideX);
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const auto a = weights.take(chunk, step);
    const uint4* rows =
        pixels + chunk_offset(step * kStepRows, 0) + lane / 8 % 2 * second_vector_offset(step);
    multiply_columns<0>(acc, a, rows);
    if constexpr (kStrideX == 2) multiply_columns<1>(acc, a, rows);
  }
}

// Unlike __syncthreads, this lets the warpgroups meet at different places in the code.
__device__ inline void block_sync() { asm volatile("bar.sync 0, %0;" ::"n"(kThreads) : "memory"); }

// With a single stage, the epilogue's staging takes its place between two tiles. A skip needs no
// second stage, since it is added as soon as it has arrived.
template <typename Epilogue>
struct SharedStorage {
  Coefficients coeffs;
  union {
    uint4 stages[kStages + SKIP_STAGES][kChunkSize];
    struct {
      uint4 apart[kStages > 1 ? kStages * kChunkSize : 1];
      typename Epilogue::Staging staging;
    } epilogue;
  };
};

// Reads   weights  (kGroups, kChunks, kSteps, taps x, 128 threads) vectors: the MMAs' A fragments
//         and the loader's inputs
// Writes  the epilogue's outputs
// The kernel supports PDL. How much overlaps depends on the stages that fit:
//
//   1  Nothing within a block.
//   2  A chunk is loaded while the one before it is multiplied.
//   3  Also, the second warpgroup transforms its share a chunk ahead, and meets the barrier after
//      its MMAs instead of before. So one has the tensor cores while the other does all the rest.
template <typename Loader, typename Epilogue>
__global__ void __launch_bounds__(kThreads, BLOCKS_PER_SM)
    convolve(const __grid_constant__ Epilogue epilogue, const __grid_constant__ Loader loader,
             TileGrid grid, const uint4* all_weights) {
  static_assert(sizeof(SharedStorage<Epilogue>) <= SHARED_BYTES);
  extern __shared__ uint4 memory[];
  auto& shared = *reinterpret_cast<SharedStorage<Epilogue>*>(memory);
  const TileScheduler scheduler(grid);
  const int group = scheduler.slice * kResidentGroups + threadIdx.x / kWarpgroupSize;
  typename Epilogue::Writer writer{epilogue, shared.epilogue.staging, scheduler.sample, group};
  uint4* skips = shared.stages[kStages + SKIP_STAGES - 1];
  const auto issue_load = [&](unsigned seq) {
    if constexpr (!kReadsPixels) {
      if (scheduler.has_chunk(seq))
        loader.issue_load(scheduler.chunk(seq), shared.stages[seq % kStages], skips);
    }
  };
  const auto transform = [&](unsigned seq) {
    const Chunk chunk = scheduler.chunk(seq);
    uint4* stage = shared.stages[seq % kStages];
    if constexpr (kReadsPixels) loader.transform(loader.load_registers(chunk), stage);
    else if (scheduler.has_chunk(seq)) loader.transform(chunk, shared.coeffs, stage, skips);
    if (kStages == 3) issue_load(seq + 1);
  };
  const bool leads = kStages == 3 && threadIdx.x >= kWarpgroupSize;

  pdl_launch_dependents();
  WeightStream weights(all_weights, group);
  pdl_wait();
  if (kStages > 1) issue_load(0);
  loader.init_coefficients(shared.coeffs, scheduler.sample);
  block_sync();
  if (leads) transform(0), block_sync();

  for (int iter = 0; scheduler.has_tile(iter); ++iter) {
    Accumulator acc{};
#pragma unroll 1
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const unsigned seq = iter * kChunks + chunk;
      if (kStages == 1) block_sync(), issue_load(seq);
      transform(seq + leads);
      if (!leads) block_sync();
      if (kStages == 2) issue_load(seq + 1);
      multiply(acc, weights, chunk, shared.stages[seq % kStages] + group_offset(group));
      if (leads && scheduler.has_chunk(seq + 1)) block_sync();
    }
    writer.store_tile(acc, scheduler.origin(iter));
  }
  writer.add_moments();
}
