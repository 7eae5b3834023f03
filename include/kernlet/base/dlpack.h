#pragma once

#include <cstdint>
#include <optional>

#include "kernlet/base/dtype.h"
#include "kernlet/base/place.h"

/// The binary layout of DLPack 1.3, under names that do not clash with dlpack.h.
namespace kernlet::dlpack {

inline constexpr std::int32_t kCpu = 1;
inline constexpr std::int32_t kCuda = 2;
inline constexpr std::int32_t kCudaHost = 3;
inline constexpr std::int32_t kCudaManaged = 13;

inline constexpr std::uint64_t kReadOnly = 1;
inline constexpr std::uint64_t kIsCopied = 2;
inline constexpr std::uint64_t kSubBytePadded = 4;

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct Location {
  std::int32_t device_type;
  std::int32_t device_id;
};

struct DataType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;

  bool operator==(const DataType&) const = default;
};

struct Tensor {
  void* data;
  Location device;
  std::int32_t ndim;
  DataType dtype;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< In items. Null means C order.
  std::uint64_t byte_offset;
};

struct ManagedTensor {
  Tensor tensor;
  void* context;
  void (*deleter)(ManagedTensor*);
};

struct VersionedTensor {
  Version version;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

/// The C functions that an array type offers as __dlpack_c_exchange_api__. They return 0, or set a
/// Python error.
struct ExchangeTable {
  Version version;
  const ExchangeTable* older;
  void* allocate;
  int (*export_managed)(void* object, VersionedTensor** out);
  void* import_managed;
  int (*export_view)(void* object, Tensor* out);  ///< May be null.
  int (*current_stream)(std::int32_t device_type, std::int32_t device_id, void** out);
};

/// Managed memory gives Device::any(): every GPU can reach it, and DLPack sets its device_id to 0.
/// Throws ArgumentValueError for anything but that, a CUDA GPU or the host.
Device to_device(Location location);
DType to_dtype(DataType type);
std::optional<DataType> from_dtype(DType dtype);

}  // namespace kernlet::dlpack
