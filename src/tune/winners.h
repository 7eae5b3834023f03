#pragma once

#include <functional>
#include <optional>
#include <string>

// The winners of tuning, in the disk cache. A key is a digest, and a choice is opaque bytes.
namespace kernlet::detail {

/// The stored winner's position among `count` choices. One that is no longer a choice is a miss.
std::optional<std::size_t> find_winner(const std::string& key,
                                       const std::function<std::string(std::size_t)>& choice,
                                       std::size_t count);

/// `label` is for the cache's listing.
void store_winner(const std::string& key, const std::string& label, const std::string& choice);

}  // namespace kernlet::detail
