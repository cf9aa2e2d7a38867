// What a restore needs besides the dump if the subscriber is of a later major version.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli::clone {

class NewerServer {
 public:
  NewerServer() = default;  // It does nothing.
  NewerServer(Connection& publisher, int subscriber_major);

  // The subscriber has given names to its NOT NULL constraints, which constraints that are yet to come may have.
  void free_constraint_names(Connection& subscriber) const;

  // An owner whose privileges the dump lists must still be able to vacuum its table and to refresh its view.
  void give_maintain_to_owners(Connection& subscriber) const;

 private:
  Strings constraint_names_;
  bool has_gained_maintain_ = false;
};

}  // namespace ddlrepl::cli::clone
