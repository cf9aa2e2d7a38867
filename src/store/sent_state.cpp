#include "store/sent_state.hpp"

#include "pg/sql.hpp"

namespace ddlrepl::store {

void add_sent_row(const pg::OpenRelation& table, const core::Strings& entries) {
  Datum array = pg::to_text_array(entries);
  bool is_null = false;
  PG(heap_insert(table.get(), heap_form_tuple(RelationGetDescr(table.get()), &array, &is_null),
                 GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, nullptr));
}

void remove_sent_row(const pg::OpenRelation& table, ItemPointerData row) {
  TM_FailureData another_has_deleted_it;
  PG(heap_delete(table.get(), &row, GetCurrentCommandId(true), InvalidSnapshot, false, &another_has_deleted_it, false));
}

}  // namespace ddlrepl::store
