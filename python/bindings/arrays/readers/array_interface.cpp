#include "bindings/arrays/readers/array_interface.h"

#include <algorithm>

#include "bindings/kernel/launch_options.h"
#include "bindings/scalars/dtypes.h"
#include "kernlet/cuda/device.h"

namespace kernlet::python {
namespace {

/// An entry's name for hot paths.
struct Key {
  explicit Key(const char* text) : name(text), object(interned(text)) {}
  const char* name;
  PyObject* object;
};

/// None if it is absent.
nb::object entry(nb::handle interface, const Key& key) {
  PyObject* value = PyDict_GetItem(interface.ptr(), key.object);
  return value ? nb::borrow(value) : nb::none();
}

[[noreturn, gnu::cold]] void malformed(const char* name, nb::handle value, const char* expected) {
  throw ArgumentValueError(cat("Its __cuda_array_interface__ is malformed: '", name, "' must be ",
                               expected, ", got ", value.is_none() ? "nothing" : describe(value),
                               ". Mend its producer."));
}

/// Gives what `read` makes of the entry, or throws for a malformed one.
template <class Read>
auto parse(nb::handle interface, const Key& key, const char* expected, Read read) {
  const nb::object value = entry(interface, key);
  try {
    if (auto result = read(value)) return std::move(*result);
  } catch (const Error&) {
    malformed(key.name, value, expected);
  }
  malformed(key.name, value, expected);
}

const Key& typestr_key() {
  static const Key key("typestr");
  return key;
}

const Key& version_key() {
  static const Key key("version");
  return key;
}

ItemType item_type(nb::handle interface) {
  static const Key descr("descr");
  static const nb::handle known = nb::dict().release();  // From typestr to numpy.dtype.
  const nb::object typestr = entry(interface, typestr_key());
  constexpr const char* kExpected = "a type string such as '<f4'";
  if (!PyUnicode_Check(typestr.ptr())) malformed("typestr", typestr, kExpected);
  nb::object dtype = nb::borrow(PyDict_GetItem(known.ptr(), typestr.ptr()));
  try {
    const auto make = [](nb::handle from) {
      return nb::module_::import_("numpy").attr("dtype")(from);
    };
    if (!dtype.is_valid()) {
      if (to_string(typestr).find_first_of("<>|=") != 0) malformed("typestr", typestr, kExpected);
      known[typestr] = dtype = make(typestr);
    }
    ItemType item = numpy_item_type(dtype.ptr());
    if (item.size == 0) malformed("typestr", typestr, kExpected);
    // Only the fields tell of a struct's byte order and layout.
    if (const nb::object fields = entry(interface, descr);
        item.dtype == DType::Record && !fields.is_none()) {
      const ItemType described = numpy_item_type(make(fields).ptr());
      if (described.size == item.size) item.fields = described.fields;
    }
    return item;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    malformed("typestr", typestr, "a type string such as '<f4', with a 'descr' that agrees");
  }
}

}  // namespace

Device device_of_gpu_memory(const void* address) {
  // With no GPU, an example for compile() cannot be looked up.
  static const bool can_ask = gpu_count() > 0;
  if (!address || !can_ask) return Device::any();
  const Device device = device_of(address);
  if (!device.is_host()) return device;
  throw ArgumentValueError(
      cat("Its address ", detail::hex(reinterpret_cast<std::uintptr_t>(address)),
          " is not memory that a GPU can reach. Check that it has not been freed."));
}

bool is_complete_interface(nb::handle interface) {
  if (!PyDict_Check(interface.ptr()) || to_integer(entry(interface, version_key())) < 3)
    return false;
  return !detail::contains(to_string(entry(interface, typestr_key())), "V");
}

void read_array_interface(nb::handle interface, ArrayView& view) {
  using Sizes = std::optional<std::vector<std::int64_t>>;
  static const Key shape_key("shape"), strides_key("strides"), data_key("data"),
      stream_key("stream"), mask_key("mask");
  if (!PyDict_Check(interface.ptr())) malformed("__cuda_array_interface__", interface, "a dict");
  parse(interface, version_key(), "0, 1, 2 or 3", [](nb::handle value) {
    const std::optional<std::int64_t> version = to_integer(value);
    return version >= 0 && version <= 3 ? version : std::nullopt;
  });
  if (!entry(interface, mask_key).is_none()) {
    throw ArgumentValueError(
        "It has a mask, which the kernel would not see. Pass the data and the mask apart.");
  }
  const auto shape = parse(interface, shape_key, "a tuple of integers",
                           [](nb::handle value) { return Sizes(to_sizes(value, "")); });
  const auto strides = parse(
      interface, strides_key, "None, or an integer for each axis", [&](nb::handle value) -> Sizes {
        if (value.is_none()) return Sizes(std::in_place);
        std::vector<std::int64_t> sizes = to_sizes(value, "");
        return sizes.size() == shape.size() ? Sizes(std::move(sizes)) : std::nullopt;
      });
  const auto [address, read_only] =
      parse(interface, data_key, "(address, read-only flag)", [](nb::handle value) {
        std::optional<std::pair<void*, bool>> data;
        if (PyTuple_Check(value.ptr()) && nb::len(value) == 2 &&
            PyLong_Check(PyTuple_GET_ITEM(value.ptr(), 1))) {
          data = {to_address(value[0], ""), static_cast<bool>(nb::bool_(value[1]))};
        }
        return data;
      });
  Stream stream = parse(interface, stream_key, "None, 1, 2 or a stream's handle; never 0",
                        [](nb::handle value) -> std::optional<Stream> {
                          if (value.is_none()) return nullptr;
                          if (to_integer(value) <= 0) return std::nullopt;
                          return to_stream(value);
                        });

  const ItemType item = item_type(interface);
  const bool empty = std::ranges::find(shape, 0) != shape.end();
  view.assign(address, item.dtype, item.size, empty ? Device::any() : device_of_gpu_memory(address),
              static_cast<int>(shape.size()), shape.data(),
              strides.empty() ? nullptr : strides.data(), 1);
  item.note_fields(view);
  view.set_read_only(read_only);
  if (stream) view.set_stream(stream, StreamRole::Owner);
}

}  // namespace kernlet::python
