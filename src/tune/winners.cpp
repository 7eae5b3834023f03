#include "tune/winners.h"

#include "cache/store.h"

namespace kernlet::detail {

std::optional<std::string> find_winner(const std::string& key) {
  std::optional<std::string> winner;
  find_entry({}, key, [&](std::string_view payload) {
    winner = payload;
    return true;
  });
  return winner;
}

void store_winner(const std::string& key, const std::string& label, const std::string& choice) {
  const CacheFolder folder;
  if (folder.size_limit() > 0) publish_entry(folder, key, key, {label, choice});
}

}  // namespace kernlet::detail
