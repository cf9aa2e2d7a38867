// Statements that store the setting `role` for a routine or a role.
//
// The server tries such a setting out, and refuses to while the current role is confined, as it is in replay. ALTER
// ROLE and ALTER FUNCTION run no user's code, so they need no confinement. CREATE FUNCTION may run some, so it runs
// confined and without its settings, and ALTER FUNCTION adds them.
#pragma once

#include <span>

#include "pg/session.hpp"

namespace ddlrepl::replay {

bool is_role_setting(const std::string& name);

class RoleSettings {
 public:
  // Edits the statement's tree. `current` has the publisher's values for SET ... FROM CURRENT.
  RoleSettings(Node* tree, const std::map<std::string, std::string>& current);

  bool needs_free_role() const { return needs_free_role_; }

  // Call this after the statement has run, still as its author.
  void add_to_new_routine(std::span<const ObjectAddress> created) const;

 private:
  bool needs_free_role_ = false;
  List* postponed_ = NIL;
  std::optional<pg::Swap<bool>> no_body_check_;  // The body may need the search path that is among the settings.
};

}  // namespace ddlrepl::replay
