// The stored generated columns of a subscriber's table. The publisher does not send their values.
#pragma once

#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

struct GeneratedColumn {
  AttrNumber number;
  Node* expression;
  std::string description;  // for a message

  bool calls_user_code() const;
  bool reads_any(const std::set<Oid>& types) const;
};

std::vector<Node*> nodes_within(Node* expression);

// The functions that this one node calls.
std::vector<Oid> functions_called_by(Node* node);

std::set<Oid> tables_with_generated_columns();

// It takes no lock.
std::vector<GeneratedColumn> generated_columns_of(Oid table);

// Says why, if one of the table's own rows holds a value that its column's expression no longer gives.
std::optional<pg::Message> find_outdated_value(Oid table);

// The same for the publisher's rows of these tables and their partitions, which a copy would compute anew.
std::optional<pg::Message> find_outdated_value_on(const LazyPublisher& publisher, const std::vector<Oid>& tables);

}  // namespace ddlrepl::subscription
