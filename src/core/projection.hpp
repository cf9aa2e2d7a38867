// What an audience may see of an event.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::core {

// All the publications that the event is addressed to.
PublicationNames audience_of(const Event& event);

// The event without what is addressed only to other publications, and without what is hidden from all of these. The
// parts keep their places, because replay_log knows them by number.
Event project(Event event, const PublicationNames& audience);

// Turns the event into the one that a subscriber of its translation runs, as `role`.
void adopt_translation(Event& event, const std::string& role);

}  // namespace ddlrepl::core
