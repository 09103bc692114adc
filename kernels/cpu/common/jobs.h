// A kernel is an aggregate struct of its arguments. Its `jobs` says how many independent jobs it
// has, and its `work` does them. Each of PyTorch's threads calls `work` once and takes jobs from
// a shared counter, so a slow core delays no other. Results do not depend on the number of threads.
#pragma once

#include <atomic>
#include <new>
#include <type_traits>

#include "common/vector.h"

struct Jobs {
  std::atomic<Size>& taken;
  Size count;

  // Returns false when none is left.
  bool take(Size& job) const {
    return (job = taken.fetch_add(1, std::memory_order_relaxed)) < count;
  }
};

template <typename Kernel>
struct Launch {
  std::atomic<Size> taken;
  Kernel kernel;
};

// Converts to the type of any field that it initialises, and records that type's size.
struct SizeProbe {
  Size*& next;

  template <typename Field>
  operator Field() const {
    *next++ = sizeof(Field);
    return Field{};
  }
};

template <typename Void, typename Kernel, typename... Probes>
constexpr bool kTakes = false;
template <typename Kernel, typename... Probes>
constexpr bool kTakes<std::void_t<decltype(Kernel{std::declval<Probes>()...})>, Kernel, Probes...> =
    true;

// Writes the size of each of Kernel's fields, and returns their number. Each element of an array
// counts as a field. styleforge/runtime/cpu.py checks its arguments against these sizes.
template <typename Kernel, typename... Probes>
int field_sizes(Size*& next, Probes... probes) {
  if constexpr (kTakes<void, Kernel, Probes..., SizeProbe>) {
    return field_sizes<Kernel>(next, probes..., SizeProbe{next});
  } else {
    (void)Kernel{probes...};
    return sizeof...(Probes);
  }
}

// Exports a kernel as `name`, with the signature of torch_parallel_for's callback.
#define EXPORT(name, ...)                                                                 \
  extern "C" __attribute__((visibility("default"))) void name(Size, Size, void* launch) { \
    auto& [taken, kernel] = *static_cast<Launch<__VA_ARGS__>*>(launch);                   \
    kernel.work(Jobs{taken, kernel.jobs()});                                              \
  }                                                                                       \
  extern "C" __attribute__((visibility("default"))) int name##_field_sizes(Size* sizes) { \
    return field_sizes<__VA_ARGS__>(sizes);                                               \
  }

// A Part is one of `parts` nearly equal ranges that cover 0 to `length`.
struct Part {
  Size begin, end;

  Part(Size index, Size parts, Size length)
      : begin(index * length / parts), end((index + 1) * length / parts) {}
};

// Scratch is a thread's working memory. It is aligned to a cache line and starts as zeros.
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
