// The names that the publisher's roles and tablespaces have on the subscriber.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

class NameMappings {
 public:
  enum class Kind { role, tablespace };

  // Adds those in the database's ddlrepl.mappings.
  void add_stored(Connection& subscriber);

  // Adds those of --map-role and --map-tablespace. Fails if the subscriber lacks the role or tablespace to map to.
  void add_given(Connection& subscriber, const CommandOptions& options);

  bool empty() const { return names_.empty(); }
  std::string local_name(Kind kind, const std::string& name) const;
  std::string role(const std::string& name) const { return local_name(Kind::role, name); }

  // An SQL expression for this node's name of the role whose OID the expression `oid` gives on the publisher.
  std::string role_expression(const Connection& publisher, const std::string& oid) const;

  // The publisher's names and the subscriber's, in the same order.
  std::pair<Strings, Strings> names(Kind kind) const;

  void add(Kind kind, const std::string& there, const std::string& here) { names_[{kind, there}] = here; }
  void store(Connection& subscriber) const;

 private:
  std::map<std::pair<Kind, std::string>, std::string> names_;
};

}  // namespace ddlrepl::cli
