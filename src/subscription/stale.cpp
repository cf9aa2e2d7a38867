#include "subscription/stale.hpp"

#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "rows/storage.hpp"
#include "statements/operations.hpp"
#include "subscription/following.hpp"
#include "subscription/whose_rows.hpp"

namespace ddlrepl::subscription {
namespace {

bool is_unlogged(Oid table) { return PG(get_rel_persistence(table)) == RELPERSISTENCE_UNLOGGED; }

// The tables at the other end of its foreign keys, in either direction.
void add_related_tables(Oid table, std::set<Oid>& tables) {
  const pg::OpenRelation open(table, AccessShareLock);
  for (int i = 0; open->trigdesc != nullptr && i < open->trigdesc->numtriggers; i++)
    if (const Oid other = open->trigdesc->triggers[i].tgconstrrelid; OidIsValid(other))
      for (Oid member : rows::storing_tables(other)) tables.insert(member);
}

// The tables whose rows a statement may check or convert.
std::vector<Oid> tables_read_by(Node* statement) {
  const statements::Operations& operations = statements::operations_for(statement);
  const bool checks_keys =
      pg::has_subcommand(statement, {AT_AlterColumnType, AT_DetachPartition, AT_DetachPartitionFinalize});
  std::set<Oid> tables;
  for (const RangeVar* name : operations.checked_tables(statement)) {
    const Oid top = pg::find_relation(name);
    if (!OidIsValid(top)) continue;
    for (Oid member : pg::with_descendants(top)) tables.insert(member);
    if (checks_keys) add_related_tables(top, tables);
  }
  if (operations.may_check_any_table)
    for (const auto& [table, state] : followed_tables(my_subscription().oid))
      if (state.released() && is_unlogged(table)) tables.insert(table);
  return {tables.begin(), tables.end()};
}

bool has_only_stale_rows(Oid table) {
  return following(my_subscription().oid, table).released() && rows::has_rows(table) && !may_have_own_rows(table);
}

// A constraint's error names its table. That of a conversion or of a user's function does not.
bool may_be_caused_by(const ErrorData& error, Oid table) {
  if (error.table_name != nullptr) return pg::find_relation({pg::str(error.schema_name), error.table_name}) == table;
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category != ERRCODE_OPERATOR_INTERVENTION && category != ERRCODE_TRANSACTION_ROLLBACK &&
         category != ERRCODE_INSUFFICIENT_RESOURCES && category != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE &&
         category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION;
}

// `attempt` is told whether it is the last.
void attempt_past(std::vector<Oid> stale, const std::function<void(bool is_last)>& attempt) {
  std::erase_if(stale, std::not_fn(is_unlogged));
  while (!stale.empty()) {
    try {
      return pg::in_subtransaction([&] { attempt(false); });
    } catch (const pg::Error& error) {
      const auto cause = std::ranges::find_if(stale, [&](Oid table) { return may_be_caused_by(error.data(), table); });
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
  attempt(true);
}

std::vector<Oid> stale_among(std::vector<Oid> tables) {
  std::erase_if(tables, std::not_fn(has_only_stale_rows));
  return tables;
}

}  // namespace

void run_past_stale_rows(const std::vector<Oid>& tables, const std::function<void()>& run) {
  attempt_past(stale_among(tables), [&](bool) { run(); });
}

void run_past_stale_rows(Node* statement, const std::function<void(Node*)>& run) {
  const std::vector<Oid> stale = stale_among(tables_read_by(statement));
  attempt_past(stale,
               [&](bool is_last) { run(is_last ? statement : static_cast<Node*>(PG(copyObjectImpl(statement)))); });
  for (Oid table : stale)
    mark_stale(my_subscription().oid, table,
               false);  // Rows that the statement has rewritten must not look like new ones.
}

}  // namespace ddlrepl::subscription
