#include "replay/generated_values.hpp"

#include "catalog/dependents.hpp"
#include "dialect/dialect.hpp"
#include "pg/relations.hpp"
#include "subscription/failures.hpp"
#include "subscription/generated_columns.hpp"
#include "subscription/heartbeat.hpp"
#include "subscription/locales.hpp"
#include "subscription/whose_rows.hpp"

namespace ddlrepl::replay {
namespace {

GeneratedValues* noting = nullptr;

// The tables whose functions this transaction has changed or whose copy it has begun, each with the first such event.
std::map<Oid, core::Event>& doubted_tables() {
  static auto* tables = new std::map<Oid, core::Event>;  // never destroyed: the process may exit in a transaction
  return *tables;
}

bool gets_rows_here(Oid table) {
  return pg::is_table(table) && std::ranges::any_of(pg::with_descendants_and_ancestors(table), [](Oid member) {
           return subscription::following(subscription::my_subscription().oid, member).active();
         });
}

bool has_been_changed(Oid function) {
  HeapTuple row = PG(SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)));
  return row != nullptr && (row->t_data->t_infomask & HEAP_UPDATED) != 0;
}

void check_doubted_tables() {
  const subscription::Heartbeat heartbeat;
  const pg::OwnWork own_work;
  const pg::Scratch scratch;
  const subscription::LazyPublisher publisher = subscription::connect_when_asked(subscription::my_subscription().oid);
  for (const auto& [table, event] : std::exchange(doubted_tables(), {})) {
    try {
      if (!gets_rows_here(table)) continue;
      if (auto fault = subscription::whose_rows(table) == subscription::Rows::uncopied
                           ? subscription::find_outdated_value_on(publisher, {table})
                           : subscription::find_outdated_value(table))
        pg::fail(*fault);
    } catch (pg::Error& error) {
      error.set_hint(pg::str(error.data().hint) + (error.data().hint == nullptr ? "" : "  ") +
                     "To go on with the values that are there, call ddlrepl.approve(" + std::to_string(event.id) +
                     ").");
      error.add_context("replaying " + event.summary());
      subscription::record_failure(event, error.data(), 0);
      throw;
    }
  }
}

void check_before_commit(XactEvent event) {
  if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) && !doubted_tables().empty())
    pg::entry(check_doubted_tables);
  doubted_tables().clear();
}

}  // namespace

GeneratedValues::GeneratedValues() {
  noting = this;
  pg::listen(pg::Phase::stored_values, {.object_access = on_object, .transaction = check_before_commit});
}

GeneratedValues::~GeneratedValues() { noting = nullptr; }

// The server names a new default by its table, and reports a function that is replaced as a new one.
void GeneratedValues::on_object(ObjectAccessType access, const ObjectAddress& object) {
  if (noting == nullptr || (access != OAT_POST_CREATE && access != OAT_POST_ALTER)) return;
  if (object.classId == AttrDefaultRelationId) pg::entry([&] { noting->tables_.insert(object.objectId); });
  if (object.classId == ProcedureRelationId) pg::entry([&] { noting->functions_.insert(object.objectId); });
}

void GeneratedValues::check(const core::Event& event) const {
  if (event.context.translation || dialect::current().computes_columns_alike()) return;
  PG(CommandCounterIncrement());
  std::vector<Oid> tables(tables_.begin(), tables_.end());
  for (const core::TableChange& table : event.context.tables()) {
    const Oid oid = table.join == core::Join::unchanged ? InvalidOid : pg::find_relation(table.name);
    if (!gets_rows_here(oid)) continue;
    tables.push_back(oid);
    if (subscription::whose_rows(oid) == subscription::Rows::uncopied) doubted_tables().emplace(oid, event);
  }
  for (Oid function : functions_)
    if (has_been_changed(function))
      for (Oid table : catalog::evaluators_of_function(function).generating_tables)
        doubted_tables().emplace(table, event);
  std::erase_if(tables, [](Oid table) { return !gets_rows_here(table); });
  const Oid mine = subscription::my_subscription().oid;
  auto fault = subscription::find_other_locale(mine, tables, subscription::connect_when_asked(mine));
  if (!fault) return;
  fault->hint += "  To accept the difference, call ddlrepl.approve(" + std::to_string(event.id) + ").";
  pg::fail(*fault);
}

}  // namespace ddlrepl::replay
