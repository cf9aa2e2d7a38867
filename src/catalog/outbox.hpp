// Starting an event from the session's state, and sending it.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// An event with the session's role, search path, clock and settings.
core::Event start_event(const std::string& command_tag, const std::string& text);

// An event that is not a user's statement. `text` says what it is for.
core::Event start_bookkeeping(const std::string& text, core::Body body);

// Keeps the event's entries for tables and schemas from the publications that do not have them in scope.
void hide_tables_from_others(core::Event& event, const Publications& publications);

// Writes the event if any publication takes it.
bool send(core::Event& event, const Publications& publications);

std::vector<core::Command> qualified_steps(const core::Strings& statements);

}  // namespace ddlrepl::catalog
