// What sm_90 and later add. The host asks for neither on older GPUs, where these do nothing.
#pragma once

#if __CUDA_ARCH__ >= 900
#define ON_HOPPER(...) asm volatile(__VA_ARGS__)
#else
#define ON_HOPPER(...) (void)0
#endif

// A kernel that is launched `early` may start once the one before it has allowed that, which hides
// the gap between them. Until it has waited, it must write nothing and read only what the other
// does not write. No pointer to the other's results may be __restrict__: a load through one can be
// moved above the wait.
__device__ inline void let_next_kernel_start() { ON_HOPPER("griddepcontrol.launch_dependents;"); }
__device__ inline void wait_for_last_kernel() { ON_HOPPER("griddepcontrol.wait;" ::: "memory"); }

// The blocks of a cluster run at the same time, and can read each other's shared memory.
struct Cluster {
  int blocks;

  // The two halves of a barrier among all of its threads. Alone, they order no writes.
  __device__ void arrive() const {
    if (blocks > 1) ON_HOPPER("barrier.cluster.arrive.relaxed;" ::: "memory");
  }
  __device__ void wait() const {
    if (blocks > 1) ON_HOPPER("barrier.cluster.wait;" ::: "memory");
  }

  // After this, every block sees what all have written to shared memory.
  __device__ void sync() const {
    if (blocks == 1) return __syncthreads();
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
    ON_HOPPER("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
#else
    ON_HOPPER("fence.acq_rel.cluster;" ::: "memory");  // which waits for global memory too
#endif
    arrive();
    wait();
  }

  // Where another block keeps the same shared variable.
  template <typename T>
  __device__ const T* in_block(int block, const T* shared) const {
    if (blocks > 1) ON_HOPPER("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
    return shared;
  }
};
