// Hopper's asynchronous copies (TMA), and the mbarriers in shared memory that track them.
#pragma once

#include "common/mma.cuh"

// An mbarrier's phase completes once all arrivals are in and the expected bytes have been written.
struct Mbarrier {
  unsigned long long state;

  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void arrive_per_warp() {
    __syncwarp();
    if (threadIdx.x % kWarpSize == 0) arrive();
  }

  // Arrives and adds `bytes` to the transaction count. A thread calls this before a TMA load.
  __device__ void arrive_expect_tx(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes) : "memory");
  }

  // Waits until `phase` has completed; phase −1 counts as complete. An mbarrier tracks only the
  // parity, so the previous phase must be complete already, and the next must stay incomplete.
  __device__ void wait(int phase) {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(shared_address(this)), "r"(phase & 1) : "memory");
  }
};

// TMA and wgmma (the async proxy) see a thread's writes to shared memory only after this fence.
__device__ inline void fence_proxy_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Starts a 1-D bulk copy. Its addresses and its size must be multiples of 16 bytes.
__device__ inline void tma_load_bulk(void* shared, const void* global, int bytes,
                                     Mbarrier& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      ::"r"(shared_address(shared)), "l"(global), "r"(bytes), "r"(shared_address(&barrier))
      : "memory");
}

// A CUtensorMap: the TMA descriptor of a 5-D tensor and its box. It must be part of a
// __grid_constant__ parameter. styleforge/runtime/arguments.py makes one.
struct alignas(64) TensorMap {
  unsigned char opaque[128];

  __device__ void prefetch_descriptor() const {
    asm volatile("prefetch.tensormap [%0];" ::"l"(this));
  }

  // Starts to load the box at these coordinates. Elements out of bounds are filled with zeros.
  __device__ void tma_load(void* shared, int a, int b, int c, int d, int e,
                           Mbarrier& barrier) const {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];"
        ::"r"(shared_address(shared)), "l"(this), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e),
        "r"(shared_address(&barrier)) : "memory");
  }

  // Starts to store a box at these coordinates. Elements out of bounds are dropped.
  __device__ void tma_store(const void* shared, int a, int b, int c, int d, int e) const {
    asm volatile(
        "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5, %6}], [%1];\n"
        "cp.async.bulk.commit_group;"
        ::"l"(this), "r"(shared_address(shared)), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e)
        : "memory");
  }
};

// Waits until this thread's TMA stores have finished reading shared memory.
__device__ inline void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}
