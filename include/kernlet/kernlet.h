#pragma once

#include "kernlet/base/arithmetic.h"
#include "kernlet/base/array_view.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"
#include "kernlet/base/scalar.h"
#include "kernlet/cache/cache.h"
#include "kernlet/compile/toolchain.h"
#include "kernlet/cuda/device.h"
#include "kernlet/cuda/device_array.h"
#include "kernlet/launch/kernel.h"
#include "kernlet/launch/module.h"
