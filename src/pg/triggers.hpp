// Rows of pg_trigger, which has no cache.
#pragma once

#include "pg/error.hpp"

struct TriggerData;

namespace ddlrepl::pg {

FormData_pg_trigger* trigger_row(Oid trigger);  // a copy, or null

// These change this one trigger, if it exists, and not those of partitions. They take no lock and call no hook.
void set_trigger_enabled(Oid trigger, char enabled);
void set_trigger_name(Oid trigger, const std::string& name);

// Adds an internal trigger to this one table, which goes with the table and with the function. Unlike CREATE TRIGGER,
// it does not wait for the table's writers, and calls no hook.
void add_internal_trigger(Oid table, const char* name, int16 type, Oid function, char enabled);

// What such a trigger's function is called with. Any other call is an error.
const TriggerData& internal_trigger_call(FunctionCallInfo call);

// For such a trigger. It takes no lock.
void remove_trigger(Oid trigger);

}  // namespace ddlrepl::pg
