// The rows of materialized views. pgoutput never sends them, so they travel in events, which every subscriber receives.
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

 private:
  std::set<Oid> relations_;
  std::set<Oid> functions_;
  bool has_workers_ = false;
};

// Whether the view's rows can be sent, and would show no subscriber what its publication hides. Without `reads`, only
// the view's definition can tell.
bool may_send_view_rows(Oid view, const catalog::Publications& publications, const Reads* reads = nullptr);

void send_view_rows(Oid view, const core::PublicationNames& audience);

// Removes an event that this transaction has just stored. Subscribers get its insert, and hear nothing of its removal.
void discard_event(const core::Event& event);

}  // namespace ddlrepl::rows
