#pragma once

// The driver's functions are exported under their real names.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

struct CUctx_st {
  int device;
  bool active = false;
};

struct CUuserObject_st {
  CUhostFn destroy;
  void* data;
};

namespace stand_in {

constexpr int kGpus = 2;
constexpr int kCapability[kGpus] = {90, 80};
constexpr int kSharedLimit[kGpus] = {232448, 166912};

struct StreamState {
  int device;
  bool capturing = false;
  cuuint64_t capture = 0;
  /// The last launch that it captured.
  CUgraphNode last = nullptr;
};

struct Allocation {
  std::size_t size;
  int device;
};

struct State {
  std::recursive_mutex mutex;  // Guards all of it.
  CUctx_st contexts[kGpus] = {{0}, {1}};
  std::map<CUstream, StreamState> streams;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<CUevent, CUstream> events;
  std::string log;
  std::atomic<int> live_graphs = 0;
  std::atomic<int> live_libraries = 0;
  /// Those that captured graphs hold.
  std::vector<CUuserObject> user_objects;
  bool busy = false;
  bool logging = true;
  bool initialised = false;
  CUresult next_launch = CUDA_SUCCESS;
};

State& state();
/// The calling thread's; -1 without a context.
int current_device();
/// The GPU that work in this stream runs on; -1 if there is none.
int device_of(CUstream stream);
/// One to a multiprocessor. STAND_IN_GPCS lists how many of those each GPC has.
int resident_blocks(int cluster);
/// Adds a node to the stream's capture.
void capture_launch(StreamState& stream, const CUlaunchConfig& config);
/// For a call that spoils any capture, unless its thread has relaxed the capture mode.
void log_if_capturing(const char* call);
void log(const std::string& line);
std::string number(const void* handle);

}  // namespace stand_in
