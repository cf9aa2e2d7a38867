// The subscriber's objects, in the terms in which an event speaks of the publisher's. Inside the server, hooks tell
// what a statement touches. Over libpq that has to be read from the catalogs afterwards.
#pragma once

#include "cli/follow/session.hpp"
#include "core/event.hpp"

namespace ddlrepl::cli::follow {

struct Address {
  std::string catalog;  // Both are OIDs.
  std::string oid;

  auto operator<=>(const Address&) const = default;
};

struct LocalObject {
  Address address;
  core::Object object;
  std::string catalog{};  // by its name
  std::string relkind{};
  bool is_implied = false;    // a constraint that only some major versions make
  bool is_inherited = false;  // A table has it from its parent, which may have it from this subscriber's DBA.
};

// In the same order. Those that do not exist are left out.
std::vector<LocalObject> describe_objects(Session& session, const std::vector<Address>& addresses);

// Finds the objects that the session's transaction creates from now on. The server counts OIDs upwards.
class NewObjects {
 public:
  explicit NewObjects(Session& session);

  // In the order of their creation, and without those that are only parts of another, such as an array type.
  std::vector<Address> list() const;

 private:
  Session& session_;
  std::string first_;
};

// For a query that takes the addresses as two arrays.
Strings as_parameters(const std::vector<Address>& addresses);

}  // namespace ddlrepl::cli::follow
