// The loader of feature maps by cp.async. Each thread transforms the vectors that it loaded itself,
// so no barrier is needed in between. The padding is only a matter of which pixel a thread loads.
#pragma once

#include "conv/loaders.cuh"

// Reads   x      (samples, from.slots, kChannels)
//         skip   (samples, skip_layout.slots, kChannels), if kAddsSkip
// Yields  activation(normalised x) + skip, padded by reflection; or, without kNormalises, x itself,
//         which must have its border already
// Writes  saved  (samples, height + 2, width + 2, kChannels), if kSaves: what it yields, as a later
//                convolution's skip
template <bool kNormalises, typename Activation, bool kAddsSkip, bool kSaves>
struct MapLoader {
  const __half *x, *skip;
  __half* saved;
  DeferredNorm norm;
  Layout<1> from, skip_layout;

  static constexpr int kPad = kNormalises ? PAD : 0;
  // The threads cover kColumns whole columns of a chunk, and then the next so many (an item). So a
  // thread's row and its channels are always the same.
  static constexpr int kColumnSize = kPatchRows * kChunkVectors, kColumns = kThreads / kColumnSize;
  static constexpr int kItems = (kPatchColumns + kColumns - 1) / kColumns;
  static constexpr int kInFlight = kAddsSkip ? 3 : 6;  // items read at once, to hide the latency
  static_assert(SKIP_STAGES || !kAddsSkip);

  __device__ void init_coefficients(Coefficients& coeffs, int sample) const {
    if constexpr (kNormalises) coeffs.init(norm, sample);
  }

  __device__ void issue_load(const Chunk& chunk, uint4* stage, uint4* skips) const {
    if (thread_column() >= kColumns) return;
    gather(chunk, x, from, stage);
    if constexpr (kAddsSkip) gather(chunk, skip, skip_layout, skips);
  }

  __device__ void transform(const Chunk& chunk, const Coefficients& coeffs, uint4* stage,
                            const uint4* skips) const {
    cp_async_wait();
    if (!kNormalises || thread_column() >= kColumns) return;
    const VectorAffine affine = coeffs.vectors[thread_channel(chunk) / kVectorSize];
    const auto [out, room] = saved_row(chunk);
#pragma unroll
    for (int first = 0; first < kItems; first += kInFlight) {
      uint4 raw[kInFlight], added[kInFlight] = {};
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (has_item(first + i)) raw[i] = stage[offset(first + i)];
        if (has_item(first + i) && kAddsSkip) added[i] = skips[offset(first + i)];
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (!has_item(first + i)) continue;
        const uint4 result = affine.apply<Activation, kAddsSkip>(raw[i], added[i]);
        stage[offset(first + i)] = result;
        const int column = (first + i) * kColumns;
        if (kSaves && column < room) out[column * kChannels / kVectorSize] = result;
      }
    }
  }

 private:
  __device__ static int thread_column() { return threadIdx.x / kColumnSize; }
  __device__ static int thread_channel(const Chunk& chunk) {
    return chunk.channel() + threadIdx.x % kChunkVectors * kVectorSize;
  }
  __device__ static bool has_item(int item) {
    return item + 1 < kItems || thread_column() + item * kColumns < kPatchColumns && item < kItems;
  }
  __device__ static int offset(int item) {
    return threadIdx.x / kChunkVectors +
           chunk_offset(0, item * kColumns, threadIdx.x % kChunkVectors);
  }

  // Returns where this thread's first item lies in the map, or in its padding.
  __device__ static Pixel first_pixel(const Chunk& chunk) {
    const int slot = threadIdx.x % kColumnSize / kChunkVectors;
    const int row = slot % PHASE_PITCH * kStrideY + slot / PHASE_PITCH;
    return {chunk.origin.y * kStrideY + row - kPad,
            chunk.origin.x * kStrideX + thread_column() - kPad};
  }

  // Starts to copy this thread's items. Reflection padding of an upsampled map by one pixel is
  // replication padding of the small map. Beyond the padding an item is an arbitrary pixel, which
  // no valid output depends on.
  __device__ static void gather(const Chunk& chunk, const __half* map, const Layout<1>& layout,
                                uint4* stage) {
    constexpr bool kReflects = kNormalises && !kUpsample;
    const Pixel first = first_pixel(chunk);
    const auto sample = layout.sample(map, chunk.sample, kChannels, thread_channel(chunk));
    const SampleView<const __half> row{
        sample[layout.slot({border_index(first.y, layout.height, kReflects), 0})], kChannels};
    const int left = chunk.origin.x * kStrideX - kPad;
    if (left >= 0 && left + kPatchColumns <= layout.width) {  // The offsets are then constants.
#pragma unroll
      for (int item = 0; item < kItems; ++item)
        if (has_item(item))
          cp_async(stage + offset(item), row[first.x] + item * kColumns * kChannels);
    } else {
#pragma unroll 1
      for (int item = 0; item < kItems; ++item) {
        const int x = border_index(first.x + item * kColumns, layout.width, kReflects);
        if (has_item(item)) cp_async(stage + offset(item), row[x]);
      }
    }
  }

  struct SavedRow {
    uint4* first;
    int room;  // the columns that this thread may write, from `first` on
  };

  // The blocks that share a tile save its chunks in turn. Neighbouring patches overlap, and write
  // the same values there.
  __device__ SavedRow saved_row(const Chunk& chunk) const {
    const int rows = from.height + 2, columns = from.width + 2;
    const int y = first_pixel(chunk).y + 1, x = first_pixel(chunk).x + 1;
    const size_t slot = (size_t(chunk.sample) * rows + y) * columns + x;
    const bool has_turn = chunk.index % kSlices == blockIdx.x % kSlices;
    return {reinterpret_cast<uint4*>(saved + slot * kChannels + thread_channel(chunk)),
            has_turn && y < rows ? columns - x : 0};
  }
};
