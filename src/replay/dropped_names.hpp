// A value of a type such as regclass is sent as the name of its object. Once that is dropped, it is sent as the
// publisher's OID, which is not the one that is stored here. A change to a row with such a key would find no row.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

// Stops replay if a table that gets rows has one whose key names any of these objects, which the event has dropped.
void require_no_key_names(const std::set<Oid>& dropped, const core::Event& event);

}  // namespace ddlrepl::replay
