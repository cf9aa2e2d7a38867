// Statements that rebuild indexes stay local, except for what that changes in the schema.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::statements {

// A failed CREATE INDEX CONCURRENTLY leaves an invalid index that subscribers never got, and whatever rebuilds its
// table's indexes makes it valid. CLUSTER also marks the index that it uses, and REINDEX may move indexes to another
// tablespace.
class Maintenance {
 public:
  explicit Maintenance(Node* tree);  // before the statement runs

  bool was_invalid(const core::QualifiedName& index) const;

  // Sends what has changed since the last call. A statement of several transactions may fail after some of them.
  void send_effects(const catalog::Publications& publications);

 private:
  void note_invalid(Oid table);  // of all tables, for InvalidOid
  void note_family(const RangeVar* name);

  std::vector<core::QualifiedName> invalid_;
  Oid table_ = InvalidOid;  // of CLUSTER
  core::Strings clustered_;
  std::string tablespace_;          // of REINDEX
  std::set<std::string> in_place_;  // the indexes that were in it already, or have been sent
};

}  // namespace ddlrepl::statements
