// The tables that an event's statement has dropped on the publisher.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::core {

// These are the ones that it names, and the ones that have gone with something else by CASCADE. A table may come twice.
std::vector<QualifiedName> dropped_tables(const Context& context);

}  // namespace ddlrepl::core
