// Barriers in shared memory, and Hopper's copy engine (TMA), which reports to them.
#pragma once

#include "common/vector.cuh"

__device__ inline unsigned shared_address(const void* p) { return __cvta_generic_to_shared(p); }

// Goes through phases. One ends when enough have arrived and the expected bytes have landed.
struct Barrier {
  unsigned long long state;

  __device__ void reset(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void arrive_as_warp() {
    __syncwarp();
    if (threadIdx.x % kWarp == 0) arrive();
  }

  // One arrival, of a thread that is about to `copy_in`.
  __device__ void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes) : "memory");
  }

  // Until that phase has ended; phase −1 always has. The barrier knows only odd from even, so the
  // phase before it must have ended already, and the one after it must not end meanwhile.
  __device__ void wait(int phase) {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(shared_address(this)), "r"(phase & 1) : "memory");
  }
};

// The copy engine and the tensor cores see a thread's writes to shared memory only after this.
__device__ inline void publish_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Takes addresses and sizes in multiples of 16 bytes.
__device__ inline void copy_in(void* shared, const void* global, int bytes, Barrier& landed) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      ::"r"(shared_address(shared)), "l"(global), "r"(bytes), "r"(shared_address(&landed))
      : "memory");
}

// A tensor of five axes and a box in it, as the driver describes them to the copy engine. It must
// be part of a __grid_constant__ parameter. styleforge/runtime/arguments.py makes one.
struct alignas(64) TensorMap {
  unsigned char opaque[128];

  __device__ void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this)); }

  // Starts to copy the box at these coordinates. What falls outside the tensor comes as zeros.
  __device__ void copy_in(void* shared, int a, int b, int c, int d, int e, Barrier& landed) const {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];"
        ::"r"(shared_address(shared)), "l"(this), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e),
        "r"(shared_address(&landed)) : "memory");
  }

  // Starts to copy a box to these coordinates. What falls outside the tensor is dropped.
  __device__ void copy_out(const void* shared, int a, int b, int c, int d, int e) const {
    asm volatile(
        "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5, %6}], [%1];\n"
        "cp.async.bulk.commit_group;"
        ::"l"(this), "r"(shared_address(shared)), "r"(a), "r"(b), "r"(c), "r"(d), "r"(e)
        : "memory");
  }
};

// Until this thread's copies out no longer need their shared memory.
__device__ inline void wait_for_copies_out() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}
