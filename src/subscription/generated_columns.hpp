// The stored generated columns of a subscriber's table. The publisher does not send their values.
#pragma once

#include "subscription/publisher.hpp"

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

// The same for the publisher's rows of these tables and their partitions, which a copy would compute anew.
std::optional<pg::Message> find_outdated_value_on(const LazyPublisher& publisher, const std::vector<Oid>& tables);

}  // namespace ddlrepl::subscription
