// The warp-level tensor core instructions (mma.sync, ldmatrix and movmatrix), cp.async, and the
// layout of the accumulator, which wgmma shares. Two of them have a longer form for sm_75.
#pragma once

#include "common/vector.cuh"

constexpr int kWarpgroupSize = 4 * kWarpSize;

__device__ inline unsigned shared_address(const void* p) { return __cvta_generic_to_shared(p); }

// A thread's fragment of a warpgroup's 64×256 accumulator: two rows (r) of its warp's sixteen, and
// two adjacent columns (c) in each block of eight columns (n8).
struct Accumulator {
  float d[128];

  __device__ static int row(int r) {
    return threadIdx.x % kWarpgroupSize / kWarpSize * 16 + 8 * r + threadIdx.x % kWarpSize / 4;
  }
  __device__ static int column_in_n8(int c) { return threadIdx.x % 4 * 2 + c; }
  __device__ float at(int r, int n8, int c) const { return d[4 * n8 + 2 * r + c]; }
};

// Adds a·b to one n8 block, from the fragments of a 16×16 and a 16×8 matrix of halves.
__device__ inline void mma_m16n8k16(Accumulator& acc, int n8, uint4 a, uint2 b) {
  float* d = acc.d + 4 * n8;
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
#else
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};\n"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
#endif
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// A warp loads two or four 8×8 matrices of halves. Lane 8m + i gives the address of row i of
// matrix m.
__device__ inline void ldmatrix(const void* shared, uint2& first) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(first.x), "=r"(first.y) : "r"(shared_address(shared)) : "memory");
}
__device__ inline void ldmatrix(const void* shared, uint2& first, uint2& second) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(first.x), "=r"(first.y), "=r"(second.x), "=r"(second.y)
               : "r"(shared_address(shared)) : "memory");
}

// A warp transposes an 8×8 matrix of halves, of which each lane holds two.
__device__ inline unsigned movmatrix_transposed(unsigned fragment) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(fragment));
  return fragment;
}

// Starts to copy 16 bytes to shared memory. The rest of their 128-byte line is fetched into L2.
__device__ inline void cp_async(uint4* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;"
               ::"r"(shared_address(shared)), "l"(global) : "memory");
#else
  *shared = __ldg(static_cast<const uint4*>(global));
#endif
}

// Waits for this thread's copies. Other threads see them after a barrier.
__device__ inline void cp_async_wait() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
