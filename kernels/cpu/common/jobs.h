// How a kernel is run. It is a struct of arguments that says how many `jobs` it has, and whose
// `work` does them. PyTorch's own threads each call that once, and take jobs until none is left,
// so a slow core holds nobody up. Jobs do not depend on the threads, and neither do results.
#pragma once

#include <atomic>
#include <new>

#include "common/vector.h"

struct Jobs {
  std::atomic<Size>& taken;
  Size count;

  // Gives false when none is left.
  bool take(Size& job) const {
    return (job = taken.fetch_add(1, std::memory_order_relaxed)) < count;
  }
};

template <typename Kernel>
struct Launch {
  std::atomic<Size> taken;
  Kernel kernel;
};

// The signature is that of torch_parallel_for's callback.
#define EXPORT(name, ...)                                                                 \
  extern "C" __attribute__((visibility("default"))) void name(Size, Size, void* launch) { \
    auto& [taken, kernel] = *static_cast<Launch<__VA_ARGS__>*>(launch);                   \
    kernel.work(Jobs{taken, kernel.jobs()});                                              \
  }

// One of `parts` nearly equal stretches of 0 to `length`.
struct Part {
  Size begin, end;

  Part(Size index, Size parts, Size length)
      : begin(index * length / parts), end((index + 1) * length / parts) {}
};

// A thread's working memory. It begins on a cache line, and as zeros.
template <typename T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Size count) { allocate(count); }
  Scratch(const Scratch&) = delete;
  ~Scratch() { operator delete(data_, kAlignment); }

  void allocate(Size count) {
    data_ = static_cast<T*>(operator new(count * sizeof(T), kAlignment));
    std::memset(static_cast<void*>(data_), 0, count * sizeof(T));
  }
  operator T*() const { return data_; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  T* data_ = nullptr;
};
