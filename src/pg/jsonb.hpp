// An event's context as jsonb.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::pg {

Datum to_jsonb(const core::Context& context);
core::Context from_jsonb(Datum jsonb);  // throws core::Malformed and core::UnknownFormat

}  // namespace ddlrepl::pg
