#include "kernlet/cache/cache.h"

#include "bindings/bind.h"

namespace kernlet::python {
namespace {

nb::object to_path_text(const std::filesystem::path& path) {
  return own(PyUnicode_DecodeFSDefault(path.c_str()));
}

}  // namespace

void bind_cache(nb::module_& module) {
  module.def("_cache_stats", [] {
    const cache::Stats stats = cache::stats();
    return nb::make_tuple(stats.compiles, stats.hits);
  });
  module.def("_cache_folder", [] { return to_path_text(cache::folder()); });
  module.def("_cache_size_limit", cache::size_limit);
  module.def("_cache_clear", [] { return without_gil(cache::clear); });
  module.def("_cache_entries", [] {
    nb::list all;
    for (const cache::Entry& entry : without_gil(cache::entries)) {
      all.append(nb::make_tuple(to_path_text(entry.path), to_text(entry.label), entry.size,
                                entry.last_used));
    }
    return all;
  });
}

}  // namespace kernlet::python
