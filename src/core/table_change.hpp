// What an event says about one table: whether it joins a subscription, and whether its rows follow.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/names.hpp"

namespace ddlrepl::core {

// How a table's rows reach a subscriber that does not follow it yet.
enum class Join {
  unchanged,
  follow,  // all of them come through the stream
  copy,    // by the server's initial copy
};

// What has happened to the replica identity of a table without a key.
enum class Identity {
  unchanged,
  full,    // ddlrepl set REPLICA IDENTITY FULL
  key,     // ddlrepl took it back
  chosen,  // the user has chosen one
  index,   // ddlrepl set REPLICA IDENTITY USING INDEX
};

struct TableChange {
  QualifiedName name;
  Join join = Join::unchanged;
  PublicationNames covered_by{};       // publications that carry its rows, after the statement
  PublicationNames published_by{};     // those of them that send the rows under this table's name
  PublicationNames entering{};         // those of them that did not carry them before
  PublicationNames leaving{};          // publications in whose scope it was until now
  Strings definition{};                // qualified SQL that creates it, when it is entering
  Strings ties{};                      // likewise: what needs the other entering tables to exist
  std::optional<QualifiedName> was{};  // before SET SCHEMA
  bool resent = false;                 // the subscriber empties it; all rows follow the event
  Identity identity = Identity::unchanged;
  std::string identity_index{};    // for Identity::index
  bool identity_released = false;  // The index that ddlrepl had chosen was given up before the statement ran.
  // The rows that a publication had of it before it left, or before its rows were sent again, if they were counted. A
  // subscriber with more has rows of its own.
  std::optional<std::int64_t> rows_left{};
  Strings cleared_columns{};  // Their values are no longer sent, so the subscriber sets them to null.

  // The rest is set only where the rows are sent again.
  Strings columns{};                              // all that the table has on the publisher
  std::map<std::string, Strings> column_lists{};  // of those publications that have one
  Strings changed_columns{};                      // those that the statement has dropped, or given other values
  bool may_compute = false;  // A subscriber that cannot replace its rows may drop these, and compute the values itself.
  std::int64_t row_count = 0;  // set with may_compute; a subscriber that has more has rows of its own
};

// The rows of a table that fall into one group by their hash.
struct RowGroup {
  std::int32_t number = 0;
  std::int64_t rows = 0;
  std::int64_t inputs = 0;  // a digest of the columns that the statement has left alone
  std::int64_t values = 0;  // a digest of those together with the computed ones
};

// Lets a subscriber check the values that it has computed for itself.
struct Checksum {
  QualifiedName table;
  Strings inputs{};
  Strings computed{};
  std::vector<RowGroup> groups{};
  PublicationNames publications{};  // It is of the rows and columns that these send. Older formats name none.
};

// The same for all rows of a materialized view.
struct ViewDigest {
  QualifiedName view;
  std::int64_t digest = 0;
};

}  // namespace ddlrepl::core
