// The matrix product at one point of a scheme: some tiles' channels, by that point's weights.
// Everything is stored in lines of 16 channels, whatever the width of a vector.
#pragma once

#include "common/vector.h"

constexpr int kLine = 16, kVectorsInLine = kLine / kLanes<float>;
// Multiplied together. The weights are too many for L2, and come again for each such batch; with
// more tiles than this, their own values would not fit either.
constexpr int kTiles = 36;

// The sums that stay in registers: three quarters of them.
constexpr int kPanelLines = kVectorsInLine == 1 ? 4 : 1;
constexpr int kHeldTiles = kRegisters * 3 / 4 / (kPanelLines * kVectorsInLine);

struct Product {
  const float* in;  // (depth, kTiles, kLine)
  float* out;       // (lines, kTiles, kLine)
  int depth, lines, tiles;
  bool adds;  // to what `out` holds

  // The weights are (lines, depth × kLine, kLine). Gives their end, where the next ones begin.
  template <int kLines = kPanelLines>
  const float* by(const float* weights, int line = 0) const {
    for (; line + kLines <= lines; line += kLines, weights += kLines * depth * kLine * kLine)
      panel<kLines>(weights, line);
    if constexpr (kLines > 1) return by<kLines - 1>(weights, line);
    return weights;
  }

 private:
  // A panel of weights stays in L1 for all the tiles. Meanwhile the next is fetched.
  template <int kLines>
  void panel(const float* weights, int line) const {
    constexpr int kVectors = kLines * kVectorsInLine;
    constexpr int kFetched = ceil_div(kLines * kLine * kHeldTiles, kTiles);  // floats, a channel
    const Size next_line = depth * kLine * kLine;
    const float* ahead = weights + kLines * next_line;
    for (int first = 0; first < tiles; first += kHeldTiles) {
      const auto place = [&](int tile, int v) {
        const int within = v % kVectorsInLine * kLanes<float>;
        return out + ((line + v / kVectorsInLine) * kTiles + first + tile) * kLine + within;
      };
      Floats sums[kHeldTiles][kVectors];
      UNROLL for (int tile = 0; tile < kHeldTiles; ++tile) {
        UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[tile][v] = adds ? load<Floats>(place(tile, v)) : Floats{};
        }
      }
      const float *values = in + first * kLine, *row = weights;
      for (int level = 0; level < depth; ++level, values += (kTiles - 1) * kLine) {
        _Pragma("GCC unroll 4") for (int c = 0; c < kLine; ++c, ++values, row += kLine) {
          __builtin_prefetch(ahead += kFetched, 0, 2);
          Floats own[kVectors];
          UNROLL for (int v = 0; v < kVectors; ++v) {
            const int within = v % kVectorsInLine * kLanes<float>;
            own[v] = load<Floats>(row + v / kVectorsInLine * next_line + within);
          }
          UNROLL for (int tile = 0; tile < kHeldTiles; ++tile) {
            const float value = values[tile * kLine];
            UNROLL for (int v = 0; v < kVectors; ++v) sums[tile][v] += value * own[v];
          }
        }
      }
      UNROLL for (int tile = 0; tile < kHeldTiles; ++tile) {
        UNROLL for (int v = 0; v < kVectors; ++v) store(place(tile, v), sums[tile][v]);
      }
    }
  }
};
