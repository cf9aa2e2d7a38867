// Tables that a statement brings into publications or takes out of them.
#pragma once

#include "capture/subjects.hpp"

namespace ddlrepl::capture {

// The tables of an event, by OID, in the order in which they were first mentioned.
class TableChanges {
 public:
  explicit TableChanges(const pg::Publications& publications) : publications_(publications) {}

  core::TableChange& entry(Oid table);
  void add_new(Oid table, bool known_to_have_key = false);
  void reconcile_identity(Oid table);
  void resend(Oid table, const std::string& reason);

  const std::map<Oid, std::string>& resent() const { return resent_; }
  const pg::Publications& publications() const { return publications_; }
  void put_into(core::Context& context);

 private:
  const pg::Publications& publications_;
  std::vector<Oid> order_;
  std::map<Oid, core::TableChange> entries_;
  std::map<Oid, std::string> resent_;
};

class Membership {
 public:
  // Before the statement runs: the tables whose membership it may change.
  Membership(Node* tree, const pg::Publications& publications);

  // Afterwards. Returns the capturing publications whose tables have changed.
  core::Strings compare(TableChanges& tables, core::Context& context) const;

 private:
  struct Before {
    Oid table;
    core::TableChange entry;
    core::Strings in_scope;
  };

  void remember(Oid table, const pg::Publications& publications);
  void describe_entering(const Before& before, const core::Strings& gained, TableChanges& tables,
                         core::Context& context) const;

  std::vector<Before> before_;
  Oid attached_ = InvalidOid;
  Oid publication_ = InvalidOid;  // of ALTER PUBLICATION
};

}  // namespace ddlrepl::capture
