#include "subscription/stale.hpp"

#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "rows/storage.hpp"
#include "statements/operations.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::subscription {
namespace {

// The tables whose rows a statement may check or convert.
std::vector<Oid> tables_read_by(Node* statement) {
  const statements::Operations& operations = statements::operations_for(statement);
  std::vector<Oid> tables;
  for (const RangeVar* name : operations.checked_tables(statement))
    if (const Oid top = pg::find_relation(name))
      for (Oid member : pg::with_descendants(top)) tables.push_back(member);
  if (operations.may_check_any_table)
    for (const auto& [table, state] : followed_tables(my_subscription().oid))
      if (state.released()) tables.push_back(table);
  return tables;
}

bool has_stale_rows(Oid table) {
  return PG(get_rel_persistence(table)) == RELPERSISTENCE_UNLOGGED &&
         following(my_subscription().oid, table).released() && rows::has_rows(table);
}

// A constraint's error names its table; a conversion's does not.
bool may_be_caused_by(const ErrorData& error, Oid table) {
  if (error.table_name != nullptr)
    return ERRCODE_TO_CATEGORY(error.sqlerrcode) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION &&
           pg::find_relation({pg::str(error.schema_name), error.table_name}) == table;
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION;
}

}  // namespace

void run_past_stale_rows(Node* statement, const std::function<void(Node*)>& run) {
  std::vector<Oid> stale;
  for (Oid table : tables_read_by(statement))
    if (has_stale_rows(table)) stale.push_back(table);
  while (!stale.empty()) {
    try {
      return pg::in_subtransaction([&] { run(static_cast<Node*>(PG(copyObjectImpl(statement)))); });
    } catch (const pg::Error& error) {
      const auto cause =
          std::find_if(stale.begin(), stale.end(), [&](Oid table) { return may_be_caused_by(error.data(), table); });
      if (cause == stale.end()) throw;
      pg::report(WARNING,
                 {.sqlstate = ERRCODE_WARNING,
                  .text = "emptying unlogged table " + pg::quoted(pg::name_of(*cause).text()),
                  .hint = "SET LOGGED on the publisher sends its rows again.",
                  .detail = std::string("Its rows are a stale copy of the publisher's, and fail a statement: ") +
                            error.what()});
      empty_for(my_subscription(), *cause);
      stale.erase(cause);
    }
  }
  run(statement);
}

}  // namespace ddlrepl::subscription
