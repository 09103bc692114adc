// Hopper's matrix product: a warpgroup multiplies 64×16 by 16×256 halves, both in shared memory,
// and goes on while the tensor cores add the result to its registers. Needs sm_90a.
#pragma once

#include "common/async.cuh"

constexpr int kWarpgroup = 4 * kWarp;

// Among that many threads of this warpgroup. Barrier 0 is that of __syncthreads.
template <int kThreads = kWarpgroup>
__device__ void sync_in_warpgroup() {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + threadIdx.x / kWarpgroup), "n"(kThreads) : "memory");
}

// Where the copy engine puts, and the tensor cores look for, the i-th vector of 16 bytes in rows
// of kVectors. It goes by the address alone, so a matrix may begin on any row.
template <int kVectors>
__device__ constexpr unsigned swizzled(unsigned i) { return i ^ i / 8 % kVectors; }

// A matrix of rows of 16 halves, counted in vectors. A row is the vector at `first` and the one
// `to_second` after it, which is the next unless `row` is 1. Rows come in eights.
struct Operand {
  unsigned first, to_second, row, to_next_eight;

  __device__ unsigned long long descriptor() const {
    const unsigned swizzle = row == 1 ? 0 : row == 2 ? 3 : row == 4 ? 2 : 1;
    return (unsigned long long)(swizzle << 30 | to_next_eight) << 32 | (first + (to_second << 16));
  }
};

#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SIXTY_FOUR(i) SIXTEEN(i), SIXTEEN(i + 16), SIXTEEN(i + 32), SIXTEEN(i + 48)
#define EVERY_SUM SIXTY_FOUR(0), SIXTY_FOUR(64)
#define TEN(t) "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, " \
               "%" #t "5, %" #t "6, %" #t "7, %" #t "8, %" #t "9, "

// A thread's part of the 64×256 result: two rows, and two adjacent columns in every eight.
struct Product {
  float d[128];

  __device__ static int row(int lower) {
    return threadIdx.x % kWarpgroup / kWarp * 16 + 8 * lower + threadIdx.x % kWarp / 4;
  }
  __device__ static int column_in_eight(int right) { return threadIdx.x % 4 * 2 + right; }
  __device__ float at(int lower, int eight, int right) const {
    return d[4 * eight + 2 * lower + right];
  }

  // Comes before the first `add` of a run.
  __device__ void begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

  // Starts to add a·bᵀ.
  __device__ void add(Operand a, Operand b) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
        TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
        "%120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, 1, 1, 1, 0, 0;"
        : EVERY_SUM : "l"(a.descriptor()), "l"(b.descriptor()));
  }

  // Closes a batch of `add`s.
  __device__ void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
  __device__ void wait_for_all_but_last() {
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
  }
  // The sums are named so that the compiler cannot read them earlier.
  __device__ void wait() { asm volatile("wgmma.wait_group.sync.aligned 0;" : EVERY_SUM::"memory"); }
};

#undef FOUR
#undef SIXTEEN
#undef SIXTY_FOUR
#undef EVERY_SUM
#undef TEN

// A warp stores four 8×8 matrices of halves, each held as a Product holds eight rows of an eight.
// Column c of matrix m goes to the 16 bytes that lane 8m + c names.
__device__ inline void store_transposed(void* shared, uint4 matrices) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(shared_address(shared)),
               "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w) : "memory");
}
