#include "tune/winners.h"

#include "cache/store.h"

namespace kernlet::detail {

std::optional<std::size_t> find_winner(const std::string& key,
                                       const std::function<std::string(std::size_t)>& choice,
                                       std::size_t count) {
  std::optional<std::size_t> winner;
  find_entry({}, key, [&](std::string_view payload) {
    for (std::size_t i = 0; i < count && !winner; ++i) {
      if (choice(i) == payload) winner = i;
    }
    return winner.has_value();
  });
  return winner;
}

void store_winner(const std::string& key, const std::string& label, const std::string& choice) {
  const CacheFolder folder;
  if (folder.size_limit() > 0) publish_entry(folder, key, key, {label, choice});
}

}  // namespace kernlet::detail
