// Keeps a statement from computing values that come from the publisher.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::rows {

class Fills {
 public:
  // Edits the tree: a new column's default becomes the publisher's value, and a USING over no rows becomes null.
  // A materialized view whose rows follow is left empty. An override, which is not `as_sent`, gets only the first.
  Fills(Node* tree, const core::Context& context, bool as_sent);

  // Afterwards, gives the new columns their defaults as written.
  void restore_defaults(const std::vector<ObjectAddress>& created, const std::string& sql) const;

 private:
  std::map<std::string, Node*> defaults_;  // null: the column had none of its own
};

}  // namespace ddlrepl::rows
