// Tables that a statement brings into publications or takes out of them.
#pragma once

#include "capture/column_changes.hpp"
#include "capture/table_changes.hpp"
#include "catalog/listings.hpp"
#include "statements/operations.hpp"

namespace ddlrepl::capture {

// The definition and the ties with which a table is created on the subscribers of these publications.
core::TableChange definition_for(Oid table, const std::vector<const catalog::Publication*>& publications,
                                 bool with_parents = true);

class Membership {
 public:
  // Before the statement runs: the tables whose membership it may change.
  Membership(const statements::Moves& moves, const catalog::Publications& publications);

  // Afterwards. Returns the capturing publications whose tables have changed.
  core::Strings compare(TableChanges& tables, core::Strings& new_schemas) const;

  // Call this after the statement's event has been sent.
  void send_column_changes() const { columns_.send(); }

  // For a statement that only changes a publication: compares, and sends what has come of it.
  void send() const;

 private:
  struct Before {
    Oid table;
    core::TableChange entry;
    core::Strings in_scope;
    std::map<Oid, catalog::Terms> terms{};  // of the publications that carry it, and leave something out
  };

  void remember(Oid table, const catalog::Publications& publications);
  void settle_listings(const Before& before, const catalog::Publications& publications) const;
  void describe_entering(const Before& before, const core::Strings& gained, TableChanges& tables,
                         core::Strings& new_schemas) const;

  std::vector<Before> before_;
  ColumnChanges columns_;
  statements::TableNames named_;
  Oid attached_ = InvalidOid;

  // These are for ALTER PUBLICATION, and for ddlrepl.publish.
  Oid publication_ = InvalidOid;
  std::vector<Oid> schemas_before_;
  std::set<Oid> had_terms_;  // tables that it did not carry, but that its subscribers have kept current
};

}  // namespace ddlrepl::capture
