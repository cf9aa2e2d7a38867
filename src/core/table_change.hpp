// What an event says about one table: whether it joins a subscription, and whether its rows follow.
#pragma once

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
};

struct TableChange {
  QualifiedName name;
  Join join = Join::unchanged;
  PublicationNames covered_by{};       // publications that carry its rows, after the statement
  PublicationNames published_by{};     // those of them that send the rows under this table's name
  PublicationNames entering{};         // those of them that did not carry them before
  Strings definition{};                // qualified SQL that creates it, when it is entering
  Strings ties{};                      // likewise: what needs the other entering tables to exist
  std::optional<QualifiedName> was{};  // before SET SCHEMA
  bool resent = false;                 // the subscriber empties it; all rows follow the event
  Identity identity = Identity::unchanged;
};

}  // namespace ddlrepl::core
