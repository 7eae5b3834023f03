#pragma once

#include <cstddef>
#include <cstdint>

// As much of XLA's foreign function interface, major version 0, as the handler reads. Its header
// comes only with jaxlib, which a build does not have. Each struct may go on past these fields.
namespace kernlet::xla {

struct Extension;
struct Error;
struct Context;

struct Head {
  std::size_t size;
  Extension* extensions;
};

struct Version {
  Head head;
  int major, minor;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

/// With one of these, a call only asks for the metadata.
struct Extension {
  static constexpr int kMetadata = 1;

  std::size_t size;
  int type;
  Extension* next;
  Metadata* metadata;
};

struct NewError {
  static constexpr int kInvalidArgument = 3;

  Head head;
  const char* message;
  int code;
};

struct GetStream {
  Head head;
  Context* context;
  void* stream;
};

struct Api {
  Head head;
  Version version;
  const void* internal;
  Error* (*new_error)(NewError*);
  const void* others[3];
  Error* (*get_stream)(GetStream*);
};

struct Buffer {
  Head head;
  int dtype;
  void* data;
  std::int64_t rank;
  const std::int64_t* sizes;
};

struct Buffers {
  Head head;
  std::int64_t count;
  const int* types;
  const Buffer* const* items;
};

struct Number {
  int dtype;
  const void* value;
};

struct Attributes {
  static constexpr int kNumber = 3;

  Head head;
  std::int64_t count;
  const int* types;
  const void* names;
  const void* const* values;
};

struct CallFrame {
  Head head;
  const Api* api;
  Context* context;
  int stage;
  Buffers inputs, outputs;
  Attributes attributes;
};

}  // namespace kernlet::xla
