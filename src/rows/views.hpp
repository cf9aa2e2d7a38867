// The rows of materialized views. pgoutput never sends them, so they travel in events, which every subscriber receives.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::rows {

// Whether the view's rows can be sent, and would show no subscriber what its publication hides.
bool may_send_view_rows(Oid view, const catalog::Publications& publications);

void send_view_rows(Oid view, const core::PublicationNames& audience);

// Removes an event that this transaction has just stored. Subscribers get its insert, and hear nothing of its removal.
void discard_event(const core::Event& event);

}  // namespace ddlrepl::rows
