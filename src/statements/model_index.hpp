// An index as CREATE INDEX would make it, but on an empty stand-in for its table. That takes no time, and no lock on
// the table that a writer or a concurrent build would mind.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::statements {

class ModelIndex {
 public:
  // Runs the statement as the current role, with all of the server's checks.
  ModelIndex(const IndexStmt* statement, Oid table);

  Oid oid() const { return index_; }

  // A statement for the real index, in which all names are qualified and all constants are what they have come to.
  std::string definition(const std::string& name) const;

  void drop() const;

 private:
  Oid table_;
  core::QualifiedName stand_in_;
  Oid index_;
};

}  // namespace ddlrepl::statements
