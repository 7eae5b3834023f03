#pragma once

#include "cuda/driver.h"
#include "kernlet/base/place.h"

// These need a current context on the streams' GPU.
namespace kernlet::detail {

inline bool is_default_stream(Stream stream) {
  return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/// The legacy default stream has two handles.
inline bool same_stream(Stream a, Stream b) {
  return (a ? a : CU_STREAM_LEGACY) == (b ? b : CU_STREAM_LEGACY);
}

/// Whether the stream records into a CUDA graph.
bool is_capturing(Stream stream);

/// While it lives, this thread's calls that no graph records do not ruin a capture in progress.
class RelaxedCapture {
 public:
  RelaxedCapture() : cuda_(driver()) { cuda_.cuThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { cuda_.cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& cuda_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// A point in a stream's work.
class Event {
 public:
  explicit Event(Stream stream);
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  /// Moves the point to the end of what `stream` holds now.
  void record(Stream stream) const;

  /// Later work in `stream` waits for this point. The host does not.
  void hold_back(Stream stream) const;

  /// Whether the GPU has passed this point, or has failed.
  bool reached() const;
  /// Until then.
  void wait() const;

 private:
  const Driver& cuda_;
  CUevent handle_ = nullptr;
};

/// Later work in `follower` waits for what `leader` holds now.
void order_streams(Stream leader, Stream follower);

}  // namespace kernlet::detail
