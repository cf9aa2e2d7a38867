// The tables of ddlrepl's that a subscriber keeps about itself.
#pragma once

#include "pg/session.hpp"

namespace ddlrepl::catalog {

// InvalidOid for a table of version 1.1 until ALTER EXTENSION ddlrepl UPDATE has been run. `name` is a literal.
Oid own_table_if_any(const char* name);

// Lets a function that has checked its caller change these tables, also where sessions are read-only by default.
class OwnTablesAccess {
 public:
  OwnTablesAccess();

 private:
  pg::Role owner_;
  pg::Swap<bool> read_only_;
};

}  // namespace ddlrepl::catalog
