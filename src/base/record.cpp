#include "base/record.h"

#include "base/digest.h"
#include "base/text.h"

namespace kernlet::detail {

RecordWriter& RecordWriter::number(std::uint64_t value) {
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

RecordWriter& RecordWriter::text(std::string_view value) {
  number(value.size());
  bytes_ += value;
  return *this;
}

std::string_view RecordReader::take(std::uint64_t size) {
  overrun_ |= size > rest_.size();
  if (overrun_) return {};
  const std::string_view part = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return part;
}

std::uint64_t RecordReader::number() {
  std::uint64_t value = 0;
  take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string RecordReader::text() { return std::string(take(number())); }

std::vector<std::string> RecordReader::texts() {
  std::vector<std::string> values;
  for (std::uint64_t left = number(); left > 0 && !overrun_; --left) values.push_back(text());
  return values;
}

std::string seal(std::string_view kind, std::uint64_t version, std::string_view payload) {
  const std::string bytes = cat(kind, RecordWriter().number(version).bytes(), payload);
  return bytes + digest(bytes);
}

Unsealed unseal(std::string_view kind, std::string_view bytes) {
  const std::size_t head = kind.size() + sizeof(std::uint64_t);
  if (bytes.size() < head + kDigestSize || !bytes.starts_with(kind)) return {};
  const std::string_view body = bytes.substr(0, bytes.size() - kDigestSize);
  if (!bytes.ends_with(digest(body))) return {};
  return {RecordReader(body.substr(kind.size())).number(), body.substr(head)};
}

}  // namespace kernlet::detail
