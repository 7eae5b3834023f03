// Devices, contexts, streams, events and memory.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "stand_in.h"
#include "state.h"

namespace stand_in {
namespace {
thread_local std::vector<CUcontext> context_stack;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
}  // namespace

State& state() {
  static auto* const instance = new State;
  return *instance;
}

int current_device() { return context_stack.empty() ? -1 : context_stack.back()->device; }

int device_of(CUstream stream) {
  if (reinterpret_cast<std::uintptr_t>(stream) <= 2) return current_device();
  const std::scoped_lock lock(state().mutex);
  const auto found = state().streams.find(stream);
  return found == state().streams.end() ? -1 : found->second.device;
}

void log(const std::string& line) {
  const std::scoped_lock lock(state().mutex);
  if (state().logging) state().log += line + '\n';
}

void log_if_capturing(const char* call) {
  if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  const std::scoped_lock lock(state().mutex);
  if (std::ranges::any_of(state().streams, [](const auto& x) { return x.second.capturing; }))
    log(std::string("spoils_capture symbol=") + call);
}

int resident_blocks(int cluster) {
  const char* chosen = std::getenv("STAND_IN_GPCS");
  std::istringstream gpcs(chosen ? chosen : "18 18 18 18 16 16 16 12");
  int blocks = 0;
  for (int size = 0; gpcs >> size;) blocks += size / cluster * cluster;
  return blocks;
}

std::string number(const void* handle) {
  return std::to_string(reinterpret_cast<std::uintptr_t>(handle));
}

}  // namespace stand_in

using namespace stand_in;

const char* stand_in_take_log() {
  static std::string taken;
  const std::scoped_lock lock(state().mutex);
  taken = std::move(state().log);
  state().log.clear();
  return taken.c_str();
}

void stand_in_set_logging(bool on) { state().logging = on; }

void* stand_in_new_stream(int device) {
  const std::scoped_lock lock(state().mutex);
  auto* stream = reinterpret_cast<CUstream>(0x100000 + 16 * state().streams.size());
  state().streams[stream] = {device};
  return stream;
}

void stand_in_set_capturing(void* stream, bool on) {
  const std::scoped_lock lock(state().mutex);
  static cuuint64_t captures = 0;
  StreamState& found = state().streams.at(static_cast<CUstream>(stream));
  found.capturing = on;
  found.capture = ++captures;
  found.last = nullptr;
}

void stand_in_set_current_device(int device) {
  context_stack.clear();
  if (device >= 0) context_stack.push_back(&state().contexts[device]);
}

int stand_in_current_device() { return current_device(); }
void stand_in_fail_next_launch(int code) { state().next_launch = static_cast<CUresult>(code); }
void stand_in_set_busy(bool busy) { state().busy = busy; }
int stand_in_live_allocations() { return static_cast<int>(state().allocations.size()); }
int stand_in_live_events() { return static_cast<int>(state().events.size()); }
int stand_in_live_libraries() { return state().live_libraries; }
bool stand_in_initialised() { return state().initialised; }

CUresult cuDriverGetVersion(int* version) {
  const char* chosen = std::getenv("STAND_IN_DRIVER_VERSION");
  *version = chosen ? std::stoi(chosen) : 13000;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) {
  state().initialised = true;
  return std::getenv("STAND_IN_NO_DEVICE") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = nullptr;
  if (error == CUDA_ERROR_NO_DEVICE) *name = "CUDA_ERROR_NO_DEVICE";
  if (error == CUDA_ERROR_OUT_OF_MEMORY) *name = "CUDA_ERROR_OUT_OF_MEMORY";
  if (error == CUDA_ERROR_ILLEGAL_ADDRESS) *name = "CUDA_ERROR_ILLEGAL_ADDRESS";
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult, const char** meaning) {
  *meaning = "from the stand-in";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  std::snprintf(name, len, "Stand-in %d", dev);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = kGpus;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  *device = index;
  return index >= 0 && index < kGpus ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, kCapability[device] / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, kCapability[device] % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kSharedLimit[device]},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 20},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, kSharedLimit[device] + 1024},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, resident_blocks(1)}};
  if (!values.contains(which)) return CUDA_ERROR_INVALID_VALUE;
  *value = values.at(which);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const std::scoped_lock lock(state().mutex);
  *context = &state().contexts[device];
  (*context)->active = true;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  *flags = 0;
  *active = state().contexts[device].active;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = context_stack.empty() ? nullptr : context_stack.back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = current_device();
  return *device < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  *context = context_stack.back();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  log("synchronize device=" + std::to_string(current_device()));
  return current_device() < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  log("synchronize stream=" + number(stream));
  return device_of(stream) < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  if (device_of(stream) < 0) return CUDA_ERROR_INVALID_HANDLE;
  *context = &state().contexts[device_of(stream)];
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const std::scoped_lock lock(state().mutex);
  const bool capturing = state().streams.contains(stream) && state().streams[stream].capturing;
  *status = capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* capture,
                                CUgraph*, const CUgraphNode** nodes, const CUgraphEdgeData**,
                                std::size_t* count) {
  const std::scoped_lock lock(state().mutex);
  if (const auto found = state().streams.find(stream); found != state().streams.end()) {
    *capture = found->second.capture;
    if (nodes) *nodes = &found->second.last;
    if (count) *count = found->second.last ? 1 : 0;
  }
  return cuStreamIsCapturing(stream, status);
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  static std::uintptr_t last = 0;
  const std::scoped_lock lock(state().mutex);
  *event = reinterpret_cast<CUevent>(++last);
  state().events[*event] = nullptr;
  return current_device() < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  const std::scoped_lock lock(state().mutex);
  return state().events.erase(event) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const std::scoped_lock lock(state().mutex);
  state().events.at(event) = stream;
  return device_of(stream) == current_device() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent) {
  log_if_capturing("cuEventQuery");
  return state().busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent) {
  log_if_capturing("cuEventSynchronize");
  if (state().busy) log("synchronize event=1");
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  const std::scoped_lock lock(state().mutex);
  log("wait stream=" + number(stream) + " for=" + number(state().events.at(event)));
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (size > (1U << 30)) return CUDA_ERROR_OUT_OF_MEMORY;
  const std::scoped_lock lock(state().mutex);
  *address = reinterpret_cast<CUdeviceptr>(std::aligned_alloc(256, (size + 255) / 256 * 256));
  state().allocations[*address] = {size, current_device()};
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  log_if_capturing("cuMemFree");
  const std::scoped_lock lock(state().mutex);
  if (!state().allocations.erase(address)) std::abort();
  std::free(reinterpret_cast<void*>(address));
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps*) {
  *pool = reinterpret_cast<CUmemoryPool>(1);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t size, CUmemoryPool,
                                 CUstream stream) {
  log("borrow stream=" + number(stream) + " size=" + std::to_string(size));
  return cuMemAlloc(address, size);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  log("return stream=" + number(stream));
  return cuMemFree(address);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), size);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* wanted, void** answers,
                                CUdeviceptr address) {
  const std::scoped_lock lock(state().mutex);
  int device = -1;
  for (const auto& [start, allocation] : state().allocations) {
    if (address >= start && address < start + allocation.size) device = allocation.device;
  }
  for (unsigned i = 0; i < count; ++i) {
    int answer = 0;
    if (wanted[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && device >= 0) answer = CU_MEMORYTYPE_DEVICE;
    if (wanted[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) answer = device;
    std::memcpy(answers[i], &answer, sizeof answer);
  }
  return CUDA_SUCCESS;
}
