// The messages of a logical replication stream, in version 1 of pgoutput's protocol.
#pragma once

#include <cstdint>
#include <memory>

#include "core/names.hpp"

namespace ddlrepl::cli::follow {

using Lsn = std::uint64_t;

std::string to_text(Lsn position);
Lsn lsn_in(const std::string& text);  // zero for an empty text

// A row's values as text. A null is a null pointer.
using Values = std::vector<const char*>;

// It stands for a large value that an UPDATE has left alone, and that is not sent.
extern const char* const kUnchanged;

// The publisher describes a table before its first row, and again after each change to it.
struct SentTable {
  core::QualifiedName name;
  core::Strings columns{};
  core::Strings key{};  // the columns of its replica identity, which may be all

  bool operator==(const SentTable&) const = default;
};

struct Message {
  enum class Kind : char {
    keepalive = 'k',
    begin = 'B',
    commit = 'C',
    table = 'R',
    insert = 'I',
    update = 'U',
    erase = 'D',
    truncate = 'T',
    other = '?',
  };
  Kind kind = Kind::other;

  // For a keepalive or a commit, all that has committed before this has been sent. For a begin, where its commit is.
  Lsn position = 0;
  std::int64_t time = 0;  // of a commit, in microseconds since 2000
  bool wants_reply = false;

  std::uint32_t table = 0;  // the publisher's OID
  std::shared_ptr<const SentTable> description{};
  Values old_row{};  // empty for an UPDATE that has left the key alone
  Values new_row{};
  std::vector<std::uint32_t> truncated{};
  bool restarts_sequences = false;

  std::size_t size = 0;
  std::shared_ptr<void> storage{};  // The values lie in it.
};

// Reads what one CopyData message holds. The values are made into strings where they lie.
Message parse_message(char* data, std::size_t size);

// The answer to the publisher. It may forget the changes before `durable`.
std::string status_message(Lsn applied, Lsn durable);

}  // namespace ddlrepl::cli::follow
