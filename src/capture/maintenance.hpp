// REINDEX and CLUSTER stay local, except for what they change in the schema.
#pragma once

#include "pg/publications.hpp"

namespace ddlrepl::capture {

class Maintenance {
 public:
  explicit Maintenance(Node* tree);  // before the statement runs
  void send_effects(const pg::Publications& publications) const;

 private:
  // A failed CREATE INDEX CONCURRENTLY leaves an invalid index that subscribers never got, and REINDEX may repair it.
  std::vector<core::Name> invalid_;
  Oid table_ = InvalidOid;  // of CLUSTER
  core::Names clustered_;
};

}  // namespace ddlrepl::capture
