#pragma once

#include <optional>
#include <string>

// The winners of tuning, in the disk cache. A key is a digest, and a choice is opaque bytes.
namespace kernlet::detail {

std::optional<std::string> find_winner(const std::string& key);

/// `label` is for the cache's listing.
void store_winner(const std::string& key, const std::string& label, const std::string& choice);

}  // namespace kernlet::detail
