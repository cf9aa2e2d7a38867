#include "replay/generated_values.hpp"

#include "catalog/dependents.hpp"
#include "dialect/dialect.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "subscription/failures.hpp"
#include "subscription/generated_columns.hpp"
#include "subscription/heartbeat.hpp"
#include "subscription/locales.hpp"
#include "subscription/unreliable_columns.hpp"
#include "subscription/whose_rows.hpp"

extern "C" {
#include "catalog/pg_cast.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
}

namespace ddlrepl::replay {
namespace {

GeneratedValues* noting = nullptr;

// The tables whose generated values this transaction may have put out of date, or whose copy it has begun, each with
// the first such event.
std::map<Oid, core::Event>& doubted_tables() {
  static auto* tables = new std::map<Oid, core::Event>;  // never destroyed: the process may exit in a transaction
  return *tables;
}

bool gets_rows_here(Oid table) {
  return pg::is_table(table) && std::ranges::any_of(pg::with_descendants_and_ancestors(table), [](Oid member) {
           return subscription::following(subscription::my_subscription().oid, member).active();
         });
}

// Most databases have none, and a transaction may make thousands of functions. It is found out once for each.
std::optional<bool> any_column_calls_user_code;

// These may have got such a column since, also by an event that was approved and so not checked.
std::set<Oid>& tables_with_new_defaults() {
  static auto* tables = new std::set<Oid>;  // never destroyed: the process may exit in a transaction
  return *tables;
}

bool has_column_that_calls_user_code(Oid table) {
  return std::ranges::any_of(subscription::generated_columns_of(table),
                             &subscription::GeneratedColumn::calls_user_code);
}

// A function can return a label or the name of a field.
void add_tables_that_show_type(Oid type, std::set<Oid>& tables) {
  const catalog::Dependents holders = catalog::holders_of_type(type);
  for (Oid table : holders.tables)
    for (const subscription::GeneratedColumn& column : subscription::generated_columns_of(table))
      if (column.calls_user_code() && column.reads_any(holders.types)) tables.insert(table);
}

void add_tables_that_show_a_new_writer(const core::Event& event, std::vector<Oid>& tables) {
  const auto* change = event.context.as<core::SchemaChange>();
  if (change == nullptr || !change->outcome) return;
  for (const core::ObjectOutcome& object : change->outcome->objects)
    if (object.type == "table" && object.names.size() == 2 && object.gains_writer())
      if (const Oid table = pg::find_relation({object.names[0], object.names[1]});
          pg::is_table(table) && subscription::has_column_that_shows_its_writer(table))
        tables.push_back(table);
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
  any_column_calls_user_code.reset();
  tables_with_new_defaults().clear();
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
  pg::entry([&] {
    if (object.classId == AttrDefaultRelationId) {
      noting->defaults_.emplace(object.objectId, object.objectSubId);
      tables_with_new_defaults().insert(object.objectId);
    }
    if (object.classId == ProcedureRelationId) noting->functions_.insert(object.objectId);
    noting->has_new_operator_or_cast_ |=
        !creating_extension && (object.classId == OperatorRelationId || object.classId == CastRelationId);
    if (access == OAT_POST_CREATE) return;
    if (object.classId == TypeRelationId) noting->types_.insert(object.objectId);
    if (object.classId == RelationRelationId && object.objectSubId != 0) noting->row_types_.insert(object.objectId);
    noting->has_changed_text_search_ |=
        object.classId == TSConfigRelationId || object.classId == TSDictionaryRelationId;
  });
}

// A new function, operator or cast counts too, since a body that is written as a string finds it by its name.
std::set<Oid> GeneratedValues::tables_that_may_be_outdated() const {
  if (has_changed_text_search_) return subscription::tables_with_generated_columns();
  std::set<Oid> tables;
  for (Oid type : types_) add_tables_that_show_type(type, tables);
  for (Oid relation : row_types_) add_tables_that_show_type(PG(get_rel_type_id(relation)), tables);
  if (has_new_operator_or_cast_)
    std::ranges::copy_if(subscription::tables_with_generated_columns(), std::inserter(tables, tables.end()),
                         has_column_that_calls_user_code);
  if (functions_.empty()) return tables;
  std::set<Oid> unexamined = std::exchange(tables_with_new_defaults(), {});
  if (!any_column_calls_user_code.has_value()) unexamined = subscription::tables_with_generated_columns();
  if (any_column_calls_user_code != true)
    any_column_calls_user_code = std::ranges::any_of(unexamined, has_column_that_calls_user_code);
  if (any_column_calls_user_code == true) tables.merge(catalog::evaluators_of_functions(functions_).generating_tables);
  return tables;
}

void GeneratedValues::check(const core::Event& event) const {
  if (event.context.translation || dialect::current().computes_columns_alike()) return;
  PG(CommandCounterIncrement());
  std::vector<Oid> tables;
  for (const auto& [table, number] : defaults_)
    if (const auto column = pg::row_of({RelationRelationId, table, number});
        column && column->form<Form_pg_attribute>()->attgenerated != '\0' && (tables.empty() || tables.back() != table))
      tables.push_back(table);
  for (const core::TableChange& table : event.context.tables()) {
    const Oid oid = table.join == core::Join::unchanged ? InvalidOid : pg::find_relation(table.name);
    if (!gets_rows_here(oid)) continue;
    tables.push_back(oid);
    if (subscription::whose_rows(oid) == subscription::Rows::uncopied) doubted_tables().emplace(oid, event);
  }
  for (Oid table : tables_that_may_be_outdated()) {
    doubted_tables().emplace(table, event);
    tables.push_back(table);  // A new body may rely on a locale.
  }
  add_tables_that_show_a_new_writer(event, tables);
  const Oid mine = subscription::my_subscription().oid;
  const subscription::LazyPublisher publisher = subscription::connect_when_asked(mine);
  // A partitioned table stands for the partitions that it is yet to get.
  std::erase_if(tables, [](Oid table) {
    return !gets_rows_here(table) && PG(get_rel_relkind(table)) != RELKIND_PARTITIONED_TABLE;
  });
  using subscription::Inherited;
  auto fault = subscription::find_unreliable_column(
      tables, publisher, event.command_tag == "CREATE TABLE" ? Inherited::are_known : Inherited::are_looked_at);
  std::erase_if(tables, [](Oid table) { return !gets_rows_here(table); });
  if (!fault) fault = subscription::find_other_locale(mine, tables, publisher);
  if (!fault) return;
  fault->hint += "  To accept the difference, call ddlrepl.approve(" + std::to_string(event.id) + ").";
  pg::fail(*fault);
}

bool may_change_generated_values(const Node* tree) {
  if (IsA(tree, AlterTSConfigurationStmt) || IsA(tree, AlterTSDictionaryStmt))
    return std::ranges::any_of(subscription::tables_with_generated_columns(), gets_rows_here);
  const List* name = nullptr;
  if (const auto* create = AS(CreateFunctionStmt, tree)) name = create->funcname;
  if (const auto* alter = AS(AlterFunctionStmt, tree)) name = alter->func->objname;
  const std::set<Oid> functions = name == nullptr ? std::set<Oid>() : catalog::functions_named(strVal(llast(name)));
  return !functions.empty() &&
         std::ranges::any_of(catalog::evaluators_of_functions(functions).generating_tables, gets_rows_here);
}

}  // namespace ddlrepl::replay
