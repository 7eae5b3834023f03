#pragma once

#include "kernlet/launch/argument.h"

// Steps of a sequence that set an array's items. Outside a trace they throw ArgumentValueError.
namespace kernlet::detail {

void trace_zero(const Argument& target);
/// An array with no axes may stand for the number.
void trace_fill(const Argument& target, const Argument& value);
void trace_copy(const Argument& target, const Argument& source);

}  // namespace kernlet::detail
