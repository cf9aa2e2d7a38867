// Collects what an event says about tables.
#pragma once

#include "catalog/subjects.hpp"

namespace ddlrepl::capture {

// The tables of an event, by OID, in the order in which they were first mentioned.
class TableChanges {
 public:
  explicit TableChanges(const catalog::Publications& publications) : publications_(publications) {}

  core::TableChange& entry(Oid table);
  void add_new(Oid table, bool known_to_have_key = false);

  // Adds a statement's new tables, and those whose replica identity may have to change.
  void add_affected(Node* tree, const std::vector<catalog::Subject>& named,
                    const std::vector<catalog::Subject>& created, const catalog::Effects& effects);

  void reconcile_identity(Oid table);
  void resend(Oid table, const std::string& reason);

  const catalog::Publications& publications() const { return publications_; }

  // The entries that say anything, for the event.
  std::vector<core::TableChange> take();

  // After that event has been sent: sends the rows that it has announced.
  void send_rows(const core::Event& announcement) const;

 private:
  const catalog::Publications& publications_;
  std::vector<Oid> order_;
  std::map<Oid, core::TableChange> entries_;
  std::map<Oid, std::string> resent_;
};

}  // namespace ddlrepl::capture
