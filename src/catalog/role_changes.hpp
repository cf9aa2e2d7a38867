// Roles belong to the cluster. Any of its databases can change them, and so can a session that has not loaded the
// library. So they are compared with what subscribers were last told, and the difference goes ahead of the next event.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// Sends what has changed of the roles, and of what names them: the database's privileges, and the owners of objects.
void send_cluster_changes(const Publications& publications);

// If no publication carries roles, makes the next one that does start from the state that it finds.
void forget_roles_unless_carried(const Publications& publications);

// The body of an event about roles, and its audience.
void address_role_change(core::Event& event, core::RoleChange change, const Publications& publications);

// What this transaction does to roles from now on, where that has an event of its own or is meant to stay local.
class OwnRoleChanges {
 public:
  OwnRoleChanges();

  // Returns what a server without grantors has to run for the change of memberships, if it can have the result.
  std::optional<core::Strings> take_as_sent() const;

 private:
  CommandId first_command_;
};

}  // namespace ddlrepl::catalog
