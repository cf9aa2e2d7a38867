// JSON trees as jsonb.
#pragma once

#include "core/json.hpp"
#include "pg/error.hpp"

namespace ddlrepl::pg {

Datum to_jsonb(const core::Json& tree);

// The tree borrows from `jsonb`. Throws core::Malformed if it has more than `max_depth` levels.
core::Json from_jsonb(Datum jsonb, int max_depth);

}  // namespace ddlrepl::pg
