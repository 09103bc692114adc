// The GEMM at one Winograd point: the transformed channels of a batch of tiles, times that point's
// weights. Everything is stored in packs of 16 channels, whatever the SIMD width.
#pragma once

#include "common/vector.h"

constexpr int kPack = 16, kPackVectors = kPack / kLanes<float>;
// The number of tiles in one GEMM. The weights do not fit in L2, and are streamed again for each
// batch of tiles; with more tiles than this, the transformed tiles would not fit either.
constexpr int kBatchTiles = 36;

// The micro-kernel's register block. Its accumulators take three quarters of the vector registers.
constexpr int kPanelPacks = kPackVectors == 1 ? 4 : 1;
constexpr int kRegisterTiles = kRegisters * 3 / 4 / (kPanelPacks * kPackVectors);

struct Gemm {
  const float* in;  // (depth, kBatchTiles, kPack)
  float* out;       // (packs, kBatchTiles, kPack)
  int depth, packs, tiles;
  bool accumulate;  // If set, the product is added to `out`.

  // The weights are (packs, depth × kPack, kPack). Returns their end, where the next GEMM's begin.
  template <int kPacks = kPanelPacks>
  const float* run(const float* weights, int pack = 0) const {
    for (; pack + kPacks <= packs; pack += kPacks, weights += kPacks * depth * kPack * kPack)
      micro_kernel<kPacks>(weights, pack);
    if constexpr (kPacks > 1) return run<kPacks - 1>(weights, pack);
    return weights;
  }

 private:
  // A panel of weights stays in L1 for all the tiles, while the next panel is prefetched.
  template <int kPacks>
  void micro_kernel(const float* weights, int pack) const {
    constexpr int kVectors = kPacks * kPackVectors;
    // The prefetch advances by this many floats for each input channel.
    constexpr int kPrefetchStep = ceil_div(kPacks * kPack * kRegisterTiles, kBatchTiles);
    const Size pack_stride = depth * kPack * kPack;
    const float* ahead = weights + kPacks * pack_stride;
    for (int first = 0; first < tiles; first += kRegisterTiles) {
      const auto out_at = [&](int tile, int v) {
        const int offset = v % kPackVectors * kLanes<float>;
        return out + ((pack + v / kPackVectors) * kBatchTiles + first + tile) * kPack + offset;
      };
      Floats acc[kRegisterTiles][kVectors];
      UNROLL for (int tile = 0; tile < kRegisterTiles; ++tile) {
        UNROLL for (int v = 0; v < kVectors; ++v) {
          acc[tile][v] = accumulate ? load<Floats>(out_at(tile, v)) : Floats{};
        }
      }
      const float *values = in + first * kPack, *row = weights;
      for (int k = 0; k < depth; ++k, values += (kBatchTiles - 1) * kPack) {
        _Pragma("GCC unroll 4") for (int c = 0; c < kPack; ++c, ++values, row += kPack) {
          __builtin_prefetch(ahead += kPrefetchStep, 0, 2);
          Floats w[kVectors];
          UNROLL for (int v = 0; v < kVectors; ++v) {
            const int offset = v % kPackVectors * kLanes<float>;
            w[v] = load<Floats>(row + v / kPackVectors * pack_stride + offset);
          }
          UNROLL for (int tile = 0; tile < kRegisterTiles; ++tile) {
            const float value = values[tile * kPack];
            UNROLL for (int v = 0; v < kVectors; ++v) acc[tile][v] += value * w[v];
          }
        }
      }
      UNROLL for (int tile = 0; tile < kRegisterTiles; ++tile) {
        UNROLL for (int v = 0; v < kVectors; ++v) store(out_at(tile, v), acc[tile][v]);
      }
    }
  }
};
