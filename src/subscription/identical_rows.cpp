#include "subscription/identical_rows.hpp"

#include "dialect/dialect.hpp"
#include "pg/applied_rows.hpp"
#include "pg/columns.hpp"
#include "rows/storage.hpp"
#include "subscription/table_traits.hpp"

extern "C" {
#include "utils/datum.h"
#include "utils/typcache.h"
}

namespace ddlrepl::subscription {
namespace {

// The worker takes a type's equality function from the type cache, where it is replaced for the length of a row.
struct Equality {
  FmgrInfo* function;
  PGFunction original;
  TypeCacheEntry* type;
};

std::vector<Equality>& replaced_equalities() {
  static auto* all = new std::vector<Equality>;  // never destroyed: a worker may exit in the middle of a row
  return *all;
}

// Of two values that are equal. One value can have several images, as when it holds a compressed one.
bool are_identical(Datum a, Datum b, const TypeCacheEntry& type) {
  if (PG(datum_image_eq(a, b, type.typbyval, type.typlen))) return true;
  const pg::Scratch scratch;
  const std::optional<std::string> text = dialect::current().identifying_text(a, type.type_id);
  return text && text == dialect::current().identifying_text(b, type.type_id);
}

// The equality of arrays and of records comes here too, and in an expression it has to keep its meaning.
Datum equals_identically(PG_FUNCTION_ARGS) {
  const Equality equality = *std::ranges::find(replaced_equalities(), fcinfo->flinfo, &Equality::function);
  const Datum a = PG_GETARG_DATUM(0);
  const Datum b = PG_GETARG_DATUM(1);
  PG_RETURN_BOOL(DatumGetBool(equality.original(fcinfo)) &&
                 (!pg::is_in_workers_own_code() || pg::entry([&] { return are_identical(a, b, *equality.type); })));
}

void replace_equalities(Oid table) {
  const auto traits = traits_for_rows(table);
  if (traits == nullptr) return;
  for (Oid oid : traits->searched_types) {
    TypeCacheEntry* type = PG(lookup_type_cache(oid, TYPECACHE_EQ_OPR_FINFO));
    if (FmgrInfo* equals = &type->eq_opr_finfo; OidIsValid(equals->fn_oid))
      replaced_equalities().push_back({equals, std::exchange(equals->fn_addr, equals_identically), type});
  }
}

void restore_equalities() {
  for (const Equality& equality : replaced_equalities())
    if (equality.function->fn_addr == equals_identically) equality.function->fn_addr = equality.original;
  replaced_equalities().clear();
}

}  // namespace

void match_identical_rows() { pg::listen_to_rows({.begin = replace_equalities, .end = restore_equalities}); }

bool has_equal_row(Oid table, TupleTableSlot* row) {
  const pg::OpenRelation open(table, NoLock);
  const std::vector<FormData_pg_attribute> columns = pg::columns_of(open);
  PG(slot_getallattrs(row));
  bool found = false;
  rows::for_each_row(open, [&](TupleTableSlot* other) {
    bool is_identical = true;
    for (const FormData_pg_attribute& column : columns) {
      const int i = column.attnum - 1;
      if (column.attgenerated != '\0' || (row->tts_isnull[i] && other->tts_isnull[i])) continue;
      TypeCacheEntry* type = PG(lookup_type_cache(column.atttypid, TYPECACHE_EQ_OPR_FINFO));
      if (row->tts_isnull[i] || other->tts_isnull[i] || !OidIsValid(type->eq_opr) ||
          !DatumGetBool(PG(
              FunctionCall2Coll(&type->eq_opr_finfo, column.attcollation, row->tts_values[i], other->tts_values[i]))))
        return true;
      is_identical = is_identical && are_identical(row->tts_values[i], other->tts_values[i], *type);
    }
    found = !is_identical;
    return !found;
  });
  return found;
}

}  // namespace ddlrepl::subscription
