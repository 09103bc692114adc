// The kernel of tiled filtered_lrelu. tile.cuh has the method.

#include "common/hopper.cuh"
#include "filtered_lrelu/normalised.cuh"
#include "filtered_lrelu/tile.cuh"

// Reads   x, the filters; signs with kReadSigns
// Writes  y; signs with kWriteSigns
// If a block has several channels, the channel group varies fastest in blockIdx.x, since groups
// share cache lines. Then come the tile's column, the tile's row, and the plane or sample.
template <typename Params, SignMode kMode, typename Y, typename X, bool kUpIs2d, bool kDownIs2d,
          int kChannels, int kUpRun, int kDownRun, int kPitch>
__global__ void __launch_bounds__(THREADS, BLOCKS)
    filter_tiles(const __grid_constant__ Params p) {
  extern __shared__ uint4 shared[];

  unsigned index = blockIdx.x;
  const auto next = [&](unsigned count) {
    const unsigned digit = index % count;
    index /= count;
    return int(digit);
  };
  int channel = kChannels > 1 ? next((p.channels + kChannels - 1) / kChannels) * kChannels : 0;
  const int left = next((p.y.width + X::kOutputs - 1) / X::kOutputs) * X::kOutputs;
  const int top = next((p.y.height + Y::kOutputs - 1) / Y::kOutputs) * Y::kOutputs;
  if (kChannels == 1) channel = next(p.channels);

  const Tile<Params, kMode, Y, X, kUpIs2d, kDownIs2d, kChannels, kUpRun, kDownRun, kPitch> tile{
      p, reinterpret_cast<Real<typename Params::Element>*>(shared), int(index), channel, top, left};
  pdl_launch_dependents();
  pdl_wait();
  tile.columns_stage();
  __syncthreads();
  tile.rows_stage();
  __syncthreads();
  tile.outputs_stage();
}
