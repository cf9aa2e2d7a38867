// Replaying a change of the database's owner or privileges. The database may have another name here.
#pragma once

#include "replay/mappings.hpp"

namespace ddlrepl::replay {

// Does nothing if the database is so already, or if this node lacks the role that gains or loses a privilege.
void change_database(const core::Event& event, const Mappings& mappings);

}  // namespace ddlrepl::replay
