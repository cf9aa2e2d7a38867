// Collects what an event says about tables, and the rows that are to follow it.
#pragma once

#include "catalog/subjects.hpp"
#include "rows/sending.hpp"
#include "rows/views.hpp"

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

  void reconcile_identity(Oid table, bool was_published = false);
  void resend(Oid table, const std::string& reason);

  // Sends the rows, a checksum or nothing, as the needs of all the statement's tables turn out to allow.
  void resend(Oid table, const rows::Need& need) { needs_[table] = need; }

  // For a statement that may have filled a materialized view: sends its rows if that may be done, and their digest.
  void send_view(const std::vector<catalog::Subject>& subjects, const rows::Reads& reads, core::SchemaChange& change);

  const catalog::Publications& publications() const { return publications_; }

  // The entries that say anything, for the event.
  std::vector<core::TableChange> take();

  // After that event has been sent: sends the rows that it has announced.
  void send_rows(const core::Event& announcement) const { shipment_.send(announcement, publications_); }

 private:
  bool can_offer_rows() const;
  bool is_summed_with_parent(Oid table);
  void add_checksum(Oid table, const rows::Need& need, bool is_resent_for_certain);
  void meet_needs();

  const catalog::Publications& publications_;
  std::vector<Oid> order_;
  std::map<Oid, core::TableChange> entries_;
  std::map<Oid, rows::Need> needs_;
  rows::Shipment shipment_;
};

}  // namespace ddlrepl::capture
