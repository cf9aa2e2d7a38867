// The rows of materialized views. pgoutput never sends them, so they travel in events.
#pragma once

#include "catalog/publications.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace ddlrepl::rows {

// What the queries read that run while a view is filled, also those inside functions.
class Reads {
 public:
  void note_query(const PlannedStmt* plan);
  void note_call(Oid function) { functions_.insert(function); }

  // Nothing if something may have been read unseen.
  std::optional<std::set<Oid>> relations() const;

  // A column that they have read and that is bare on the publication's subscribers, in words. Empty if there is none.
  // A materialized view, other than the one that they fill, counts as all columns of the tables behind it.
  std::string unsent_column(const catalog::Publication& publication, Oid filled = InvalidOid) const;

 private:
  std::map<Oid, std::set<AttrNumber>> columns_;  // Zero stands for a whole row.
  std::set<Oid> relations_;
  std::set<Oid> functions_;
  bool has_workers_ = false;
};

// Whether the view's rows can be sent, and would show no subscriber what its publication hides. Without `reads`, only
// the view's definition can tell.
bool may_send_view_rows(Oid view, const catalog::Publications& publications, const Reads* reads = nullptr);

// Whether the view reads only the publication's tables, and values in them that it does not send. A subscriber then
// rightly has other rows in the view.
bool reads_unsent_values(Oid view, const catalog::Publication& publication, const Reads& reads);

void send_view_rows(Oid view, const core::PublicationNames& audience);

// Removes an event that this transaction has just stored. Subscribers get its insert, and hear nothing of its removal.
void discard_event(const core::Event& event);

}  // namespace ddlrepl::rows
