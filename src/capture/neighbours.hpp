// Keeps ddlrepl's own tables from stopping the database's other consumers.
#pragma once

#include "pg/hooks.hpp"

namespace ddlrepl::capture {

// Call this before the first row goes into those tables. `publication` is the one that is meant to carry them.
void refuse_to_stop_plain_subscribers(const std::string& publication);

// For the object access hook, when an object is dropped.
void refuse_to_stop_lagging_slots(const ObjectAddress& dropped);

}  // namespace ddlrepl::capture
