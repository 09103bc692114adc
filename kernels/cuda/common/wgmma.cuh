// Hopper's asynchronous warpgroup MMA (wgmma), in the shape m64n256k16. Both operands are halves in
// shared memory, and the float accumulator is in registers. It needs sm_90a.
#pragma once

#include "common/async.cuh"

// Returns the swizzled index, as TMA and wgmma use it, of the i-th 16-byte vector in rows of
// kVectors. The swizzle depends on the address alone, so a matrix may begin on any row.
template <int kVectors>
__device__ constexpr unsigned swizzled(unsigned i) { return i ^ i / 8 % kVectors; }

// The fields of a wgmma matrix descriptor, in 16-byte vectors. A row of 16 halves is the vector at
// `start` and the one `leading_offset` after it, which is the next vector unless `pitch` is 1. Rows
// are `pitch` apart, and each group of eight rows is `stride_offset` after the previous one.
struct SmemOperand {
  unsigned start, leading_offset, pitch, stride_offset;

  __device__ unsigned long long descriptor() const {
    const unsigned swizzle = pitch == 1 ? 0 : pitch == 2 ? 3 : pitch == 4 ? 2 : 1;
    return (unsigned long long)(swizzle << 30 | stride_offset) << 32 |
           (start + (leading_offset << 16));
  }
};

#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SIXTY_FOUR(i) SIXTEEN(i), SIXTEEN(i + 16), SIXTEEN(i + 32), SIXTEEN(i + 48)
#define ACCUMULATORS SIXTY_FOUR(0), SIXTY_FOUR(64)
#define TEN(t) "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, " \
               "%" #t "5, %" #t "6, %" #t "7, %" #t "8, %" #t "9, "

struct WgmmaAccumulator : Accumulator {
  // This must precede the first `mma` of a sequence.
  __device__ void fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

  // Issues d += a·bᵀ, which runs asynchronously.
  __device__ void mma(SmemOperand a, SmemOperand b) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
        TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
        "%120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, 1, 1, 1, 0, 0;"
        : ACCUMULATORS : "l"(a.descriptor()), "l"(b.descriptor()));
  }

  // Commits the `mma`s issued so far as one group.
  __device__ void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
  __device__ void wait_for_all_but_last() {
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
  }
  // The registers are operands of the asm, so that the compiler cannot read them before the wait.
  __device__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned 0;" : ACCUMULATORS::"memory");
  }
};

#undef FOUR
#undef SIXTEEN
#undef SIXTY_FOUR
#undef ACCUMULATORS
#undef TEN

// A warp stores four 8×8 matrices of halves, each in the fragment layout of an 8×8 block of an
// Accumulator. Column c of matrix m goes to the 16 bytes whose address lane 8m + c supplies.
__device__ inline void stmatrix_transposed(void* shared, uint4 matrices) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(shared_address(shared)),
               "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w) : "memory");
}
