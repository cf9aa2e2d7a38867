// Sequences, whose positions stay behind on a subscriber until ddlrepl.sync_sequences() is called.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::statements {

// The server refuses bounds that leave a sequence's position outside. Where that would happen here, this returns the
// options of ALTER SEQUENCE with a RESTART at the nearest bound. Otherwise it returns them as they are.
List* with_position_in_bounds(Oid sequence, List* options);

}  // namespace ddlrepl::statements
