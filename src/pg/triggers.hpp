// Rows of pg_trigger, which has no cache.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg {

FormData_pg_trigger* trigger_row(Oid trigger);  // a copy, or null

// Changes this one trigger, if it exists, and not those of partitions. It takes no lock and calls no hook.
void set_trigger_enabled(Oid trigger, char enabled);

}  // namespace ddlrepl::pg
