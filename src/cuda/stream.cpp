#include "cuda/stream.h"

namespace kernlet::detail {

bool is_capturing(Stream stream) {
  // The legacy stream never is, and asking is an error while a blocking stream is.
  if (same_stream(stream, nullptr)) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().cuStreamIsCapturing(stream, &status), "cuStreamIsCapturing");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Event::Event(Stream stream) : cuda_(driver()) {
  check(cuda_.cuEventCreate(&handle_, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
  const CUresult result = cuda_.cuEventRecord(handle_, stream);
  if (result != CUDA_SUCCESS) cuda_.cuEventDestroy(handle_);
  check(result, "cuEventRecord");
}

Event::~Event() { cuda_.cuEventDestroy(handle_); }

void Event::record(Stream stream) const {
  check(cuda_.cuEventRecord(handle_, stream), "cuEventRecord");
}

void Event::wait() const {
  const RelaxedCapture relaxed;
  cuda_.cuEventSynchronize(handle_);
}

void Event::hold_back(Stream stream) const {
  check(cuda_.cuStreamWaitEvent(stream, handle_, 0), "cuStreamWaitEvent");
}

bool Event::reached() const {
  const RelaxedCapture relaxed;
  return cuda_.cuEventQuery(handle_) != CUDA_ERROR_NOT_READY;
}

void order_streams(Stream leader, Stream follower) {
  if (!same_stream(leader, follower)) Event(leader).hold_back(follower);
}

}  // namespace kernlet::detail
