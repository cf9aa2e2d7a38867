// The names that the publisher's roles, tablespaces and schemas have on the subscriber.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

class NameMappings : public core::NameMap {
 public:
  // Adds those in the database's ddlrepl.mappings.
  void add_stored(Connection& subscriber);

  // Adds those of --map-role, --map-tablespace and --map-schema. Fails if the subscriber lacks a role or a tablespace
  // to map to.
  void add_given(Connection& subscriber, const CommandOptions& options);

  // An SQL expression for this node's name of the role whose OID the expression `oid` gives on the publisher.
  std::string role_expression(const Connection& publisher, const std::string& oid) const;

  void store(Connection& subscriber) const;

  // Stores them, and makes the session apply them to the publisher's statements.
  void use_in(Connection& subscriber) const;

  void store_for_follower(Connection& subscriber, const std::string& id) const;
};

}  // namespace ddlrepl::cli
