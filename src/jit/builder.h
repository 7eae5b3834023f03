#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cache/compile_lease.h"
#include "cache/store.h"
#include "compile/compiler.h"

namespace kernlet::detail {

struct Built {
  CompileOutput output;
  /// The request's, unless there is no compiler and the cache has one that runs on the same GPU.
  std::string arch;
  /// For a failure that the log does not explain.
  std::string remedy{};
};

/// Every compile goes through one of these, and so through the disk cache. One thread at a time.
///
/// Template deduction learns from compiles that fail. Those are published only by keep_answers(),
/// once they have led to a kernel.
class Builder {
 public:
  /// `what` names the work in errors and listings.
  Built build(const Compiler& compiler, const CompileRequest& request, const std::string& what);

  /// The last build's failure is an error, and no answer.
  void drop_last_answer() {
    std::erase_if(answers_, [&](const Answer& one) { return one.group == last_; });
  }
  void keep_answers();
  /// Lets those who wait for the answers go on. A later keep_answers() still publishes them.
  void release() { lease_.reset(); }

 private:
  struct Answer {
    std::string group;
    std::string member;
    StoredEntry entry;
  };

  std::vector<Answer> answers_;
  std::string last_;
  std::unique_ptr<CompileLease> lease_;
};

}  // namespace kernlet::detail
