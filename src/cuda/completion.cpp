#include "cuda/completion.h"

#include "cuda/gpu.h"
#include "cuda/stream.h"

namespace kernlet::detail {

Completion::Completion(Device gpu, Stream stream) {
  const ContextScope scope(Gpu::get(gpu));
  if (!is_capturing(stream)) event_ = std::make_shared<const Event>(stream);
}

bool Completion::done() const { return !event_ || event_->reached(); }

}  // namespace kernlet::detail
