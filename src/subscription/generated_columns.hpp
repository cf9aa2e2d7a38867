// The stored generated columns of a subscriber's table. The publisher does not send their values.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

struct GeneratedColumn {
  AttrNumber number;
  Node* expression;
  std::string description;  // for a message
};

// It takes no lock.
std::vector<GeneratedColumn> generated_columns_of(Oid table);

// Says why, if one of the table's own rows holds a value that its column's expression no longer gives.
std::optional<pg::Message> find_outdated_value(Oid table);

}  // namespace ddlrepl::subscription
