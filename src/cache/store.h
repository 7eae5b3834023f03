#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cache/folder.h"

// A store of opaque bytes. An entry's name is two digests: a `group`, which the reader knows, and
// a `member`, which tells apart the entries of one group.
namespace kernlet::detail {

struct StoredEntry {
  std::string label;
  std::string payload;
};

/// Nothing if the file is gone, damaged, of another format, or one that anyone could have written.
std::optional<StoredEntry> read_entry(const fs::path& file);

/// Offers each sound entry of a group until one is taken, and marks that as used.
bool find_entry(const CacheFolder& folder, const std::string& group,
                const std::function<bool(std::string_view payload)>& take);

/// Whole sentences on what keeps a group's entries from being read; empty if nothing does.
std::string why_unreadable(const CacheFolder& folder, const std::string& group);

/// Readers see the whole entry or none of it. A failure is a warning.
void publish_entry(const CacheFolder& folder, const std::string& group, const std::string& member,
                   const StoredEntry& entry);

/// Keeps a source's text as a plain file, and gives its path, or nothing if it cannot.
std::string publish_source(const CacheFolder& folder, const std::string& text);

void count_compile();

}  // namespace kernlet::detail
