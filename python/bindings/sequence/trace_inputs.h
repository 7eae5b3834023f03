#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bindings/call.h"
#include "bindings/sequence/object_state.h"
#include "sequence/followed_arrays.h"
#include "sequence/trace_cache.h"

namespace kernlet::python {

/// What a trace takes from Python at each call, apart from the arguments: the arrays that the
/// function closed over, and those that it found on its static objects.
class TraceInputs {
 public:
  using Outcome = detail::TraceCache::Outcome;

  /// `traced` is the package's `Traced`. `types` are those whose addresses the trace's key has.
  TraceInputs(detail::Recording& recording, std::size_t argument_count, const nb::tuple& roots,
              nb::handle traced, const std::vector<nb::object>& types);

  /// Launches nothing unless the trace fits.
  Outcome replay(detail::Trace& trace, const nb::tuple& roots, Call& call,
                 const LaunchConfig& config) const;

  nb::handle result() const { return result_; }

 private:
  ObjectState read_state(const nb::tuple& roots) const;
  void sort_written(detail::WrittenArguments written, std::size_t argument_count);

  // `kept_` or the trace's recording owns each of these objects.
  nb::handle result_;
  nb::handle rules_;
  nb::handle more_roots_;
  /// The closed-over arrays that are no views of followed ones.
  std::vector<PyObject*> closed_over_;
  /// The tensors that the function took views of, and where they were. A view does not follow one
  /// that is given other memory.
  std::vector<PyObject*> viewed_;
  std::string viewed_places_;
  /// To the objects that the state has by identity.
  std::vector<nb::handle> weak_references_;
  std::shared_ptr<void> kept_;

  bool follows_objects_ = false;
  std::string state_;
  std::unique_ptr<detail::FollowedArrays> followed_;
  /// Positions among the arguments, the closed-over arrays and the followed ones.
  std::vector<std::uint32_t> written_arguments_, written_closed_over_, written_followed_;
};

}  // namespace kernlet::python
