#include "babelfish/unrounded_input.hpp"

#include "pg/relations.hpp"

namespace ddlrepl::babelfish {

Oid small_datetime_under(Oid type) {
  const auto* base = pg::cached<Form_pg_type>(TYPEOID, PG(getBaseType(type)));
  const bool is_it =
      strcmp(NameStr(base->typname), "smalldatetime") == 0 && pg::schema_name(base->typnamespace) == "sys";
  return is_it ? base->oid : InvalidOid;
}

UnroundedInput::UnroundedInput(Oid small_datetime) {
  HeapTuple row = PG(SearchSysCache1(TYPEOID, ObjectIdGetDatum(small_datetime)));
  // This reference belongs to no resource owner, so that it can be given up during an abort too.
  entry_ = reinterpret_cast<CatCTup*>(reinterpret_cast<char*>(row) - offsetof(CatCTup, tuple));
  entry_->refcount++;
  PG(ReleaseSysCache(row));
  own_input_ = std::exchange(pg::form<Form_pg_type>(row)->typinput, F_TIMESTAMP_IN);
}

UnroundedInput::~UnroundedInput() {
  pg::form<Form_pg_type>(&entry_->tuple)->typinput = own_input_;
  entry_->refcount--;
}

}  // namespace ddlrepl::babelfish
