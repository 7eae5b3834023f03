#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The encoding of everything that kernlet stores or hashes. A number is 8 bytes, low byte first.
// Text is its length and its bytes. A list is its length and its items.
namespace kernlet::detail {

class RecordWriter {
 public:
  RecordWriter& number(std::uint64_t value);
  RecordWriter& text(std::string_view value);
  template <class Range>
  RecordWriter& texts(const Range& values) {
    number(std::size(values));
    for (const auto& value : values) text(value);
    return *this;
  }
  template <class Map>
  RecordWriter& pairs(const Map& values) {
    number(std::size(values));
    for (const auto& [key, value] : values) text(key).text(value);
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Past the end of its bytes it gives zeros and empty texts, and is then never complete.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number();
  std::string text();
  std::vector<std::string> texts();
  template <class Map>
  Map pairs() {
    Map values;
    for (std::uint64_t left = number(); left > 0 && !overrun_; --left) {
      std::string key = text();
      values[std::move(key)] = text();
    }
    return values;
  }

  /// Whether exactly all the bytes have been read.
  bool complete() const { return !overrun_ && rest_.empty(); }

 private:
  std::string_view take(std::uint64_t size);

  std::string_view rest_;
  bool overrun_ = false;
};

/// Wraps a payload as: 8 bytes that tell its kind, the format's version, the payload, and the
/// digest of all that.
std::string seal(std::string_view kind, std::uint64_t version, std::string_view payload);

struct Unsealed {
  /// 0 if the bytes are of another kind, or damaged.
  std::uint64_t version = 0;
  std::string_view payload{};
};
Unsealed unseal(std::string_view kind, std::string_view bytes);

}  // namespace kernlet::detail
