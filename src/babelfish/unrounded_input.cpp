#include "babelfish/unrounded_input.hpp"

#include "pg/hooks.hpp"
#include "pg/internals.hpp"
#include "pg/relations.hpp"

namespace ddlrepl::babelfish {
namespace {

Oid replaced = InvalidOid;  // the type's input function, while an UnroundedInput lives
PGFunction rounding_input = nullptr;

// A caller may keep this function for longer than the UnroundedInput lives.
Datum read_small_datetime(PG_FUNCTION_ARGS) {
  if (!OidIsValid(replaced)) return rounding_input(fcinfo);
  return DirectFunctionCall3(timestamp_in, PG_GETARG_DATUM(0), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

// Babelfish calls this hook for every function that is not PostgreSQL's own.
void on_function(FmgrHookEventType event, FmgrInfo* function) {
  if (event == FHET_START && function->fn_oid == replaced && function->fn_addr != read_small_datetime)
    rounding_input = std::exchange(function->fn_addr, read_small_datetime);
}

}  // namespace

Oid small_datetime_under(Oid type) {
  const auto* base = pg::cached<Form_pg_type>(TYPEOID, PG(getBaseType(type)));
  const bool is_it =
      strcmp(NameStr(base->typname), "smalldatetime") == 0 && pg::schema_name(base->typnamespace) == "sys";
  return is_it ? base->oid : InvalidOid;
}

UnroundedInput::UnroundedInput(Oid small_datetime) {
  static bool tested = false;
  pg::listen(pg::Phase::unrounded_input, {.call = on_function});
  replaced = pg::cached<Form_pg_type>(TYPEOID, small_datetime)->typinput;
  char sample[] = "2000-01-01 00:00:01";
  tested = tested || DatumGetTimestamp(PG(OidInputFunctionCall(replaced, sample, small_datetime, -1))) == USECS_PER_SEC;
  if (!tested) replaced = InvalidOid;
  pg::require_internals(tested, "it would round the seconds of a SMALLDATETIME");
}

UnroundedInput::~UnroundedInput() { replaced = InvalidOid; }

}  // namespace ddlrepl::babelfish
