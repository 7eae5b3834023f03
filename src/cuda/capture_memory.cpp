#include "cuda/capture_memory.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <thread>

#include "cuda/allocations.h"
#include "cuda/stream.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

/// Work with equal users runs in order. The per-thread stream has one handle in every thread.
struct CaptureUser {
  cuuint64_t capture;
  Stream stream;
  std::thread::id thread;
  bool operator==(const CaptureUser&) const = default;
};

struct CaptureBlock {
  std::shared_ptr<void> memory;
  std::size_t bytes;
  Device gpu;
  CaptureUser user{};
  /// The driver sets it from a thread of its own, which may not call CUDA.
  std::atomic<bool> is_free = true;
};

struct CaptureBlocks {
  std::mutex mutex;  // Guards all, but for each block's `is_free`.
  std::list<CaptureBlock> all;
};

CaptureBlocks& capture_blocks() {
  static auto& blocks = *new CaptureBlocks;
  return blocks;
}

void give_to_graph(CaptureBlock& block, CUgraph graph) {
  const CUhostFn release = [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
  CUuserObject object = nullptr;
  check(driver().cuUserObjectCreate(&object, &block.is_free, release, 1,
                                    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        "cuUserObjectCreate");
  block.is_free = false;
  check(driver().cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE),
        "cuGraphRetainUserObject");
}

}  // namespace

void* capture_memory(std::size_t bytes, Device gpu, Stream stream) {
  if (same_stream(stream, nullptr)) return nullptr;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CaptureUser user{0, stream, std::this_thread::get_id()};
  CUgraph graph = nullptr;
  driver().cuStreamGetCaptureInfo(stream, &status, &user.capture, &graph, nullptr, nullptr,
                                  nullptr);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return nullptr;

  // Powers of two, so that a graph whose needs grow keeps at most twice the largest.
  const std::size_t size = std::bit_ceil(std::max<std::size_t>(bytes, 1 << 20));
  auto& [mutex, all] = capture_blocks();
  const std::scoped_lock lock(mutex);
  auto block = std::ranges::find_if(all, [&](const CaptureBlock& other) {
    return !other.is_free && other.user == user && other.bytes >= bytes;
  });
  if (block != all.end()) return block->memory.get();

  block = std::ranges::find_if(all, [&](const CaptureBlock& other) {
    return other.is_free && other.gpu == gpu && other.bytes == size;
  });
  if (block == all.end()) {
    try {
      const RelaxedCapture relaxed;
      block = all.emplace(all.end(), allocate(Gpu::get(gpu), size), size, gpu);
    } catch (const CudaError& error) {
      if (error.code() != CUDA_ERROR_OUT_OF_MEMORY) throw;
      return nullptr;
    }
  }
  block->user = user;
  give_to_graph(*block, graph);
  return block->memory.get();
}

void free_unused_capture_memory() {
  std::list<CaptureBlock> unused;  // Freed after the lock.
  auto& [mutex, all] = capture_blocks();
  const std::scoped_lock lock(mutex);
  for (auto next = all.begin(); next != all.end();) {
    const auto block = next++;
    if (block->is_free) unused.splice(unused.end(), all, block);
  }
}

}  // namespace kernlet::detail
