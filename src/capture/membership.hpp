// Tables that a statement brings into publications or takes out of them.
#pragma once

#include "capture/table_changes.hpp"
#include "statements/operations.hpp"

namespace ddlrepl::capture {

class Membership {
 public:
  // Before the statement runs: the tables whose membership it may change.
  Membership(const statements::Moves& moves, const catalog::Publications& publications);

  // Afterwards. Returns the capturing publications whose tables have changed.
  core::Strings compare(TableChanges& tables, core::Strings& new_schemas) const;

 private:
  struct Before {
    Oid table;
    core::TableChange entry;
    core::Strings in_scope;
    bool is_filtered = false;  // by a row filter, which hides how many rows there are
  };

  void remember(Oid table, const catalog::Publications& publications);
  void describe_entering(const Before& before, const core::Strings& gained, TableChanges& tables,
                         core::Strings& new_schemas) const;

  std::vector<Before> before_;
  statements::TableNames named_;
  Oid attached_ = InvalidOid;
  Oid publication_ = InvalidOid;  // of ALTER PUBLICATION
};

}  // namespace ddlrepl::capture
