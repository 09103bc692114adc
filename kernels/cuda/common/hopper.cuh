// Programmatic dependent launch (PDL) and thread block clusters, which need sm_90 or later. The
// host asks for neither on older GPUs, where these functions do nothing.
#pragma once

#if __CUDA_ARCH__ >= 900
#define ON_HOPPER(...) asm volatile(__VA_ARGS__)
#else
#define ON_HOPPER(...) (void)0
#endif

// A kernel launched with PDL may start once the previous kernel has called pdl_launch_dependents,
// which hides the gap between them. Before pdl_wait, it must write nothing and read only what the
// previous kernel does not write. No pointer to that kernel's results may be __restrict__, because
// the compiler can move a load through such a pointer above the wait.
__device__ inline void pdl_launch_dependents() { ON_HOPPER("griddepcontrol.launch_dependents;"); }
__device__ inline void pdl_wait() { ON_HOPPER("griddepcontrol.wait;" ::: "memory"); }

// The blocks of a cluster run at the same time, and can read each other's shared memory.
struct Cluster {
  int blocks;

  // These are the two halves of a cluster-wide barrier. By themselves, they order no writes.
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
    ON_HOPPER("fence.acq_rel.cluster;" ::: "memory");  // This one waits for global memory too.
#endif
    arrive();
    wait();
  }

  // Returns the address of the same shared variable in another block (distributed shared memory).
  template <typename T>
  __device__ const T* map_shared_rank(int block, const T* shared) const {
    if (blocks > 1) ON_HOPPER("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
    return shared;
  }
};
