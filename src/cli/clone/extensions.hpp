// Creating extensions as the publisher has them. pg_dump keeps neither their versions nor their owners.
#pragma once

#include <cstdint>

#include "cli/connection.hpp"

namespace ddlrepl::cli::clone {

struct InstalledExtension {
  std::string name;
  std::string schema;  // quoted
  std::string version;
  std::string owner;
  bool gives_columns = false;  // A user's object takes columns from one of its relations or functions.
};

// By OID.
std::map<std::uint32_t, InstalledExtension> read_extensions(Connection& publisher);

// Does nothing if the subscriber has it. Another major version of PostgreSQL gets the extension's default version.
void create_extension(Connection& subscriber, const InstalledExtension& extension, bool same_major);

}  // namespace ddlrepl::cli::clone
