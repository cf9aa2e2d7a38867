#include <span>

#include "babelfish/row_rules.hpp"

#include "babelfish/engine.hpp"
#include "babelfish/first_day.hpp"
#include "babelfish/replay.hpp"
#include "babelfish/settings.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"
#include "subscription/generated_columns.hpp"

extern "C" {
#include "utils/typcache.h"
}

namespace ddlrepl::babelfish {
namespace {

std::map<Oid, std::shared_ptr<const TableTraits>> known_traits;
uint64 invalidations = 0;
RowRules* in_force = nullptr;

void on_invalidation(Oid table) {
  invalidations++;
  if (OidIsValid(table))
    known_traits.erase(table);
  else
    known_traits.clear();
  if (in_force != nullptr) pg::entry([] { in_force->adapt_descriptors(); });
}

core::Strings columns_in(Node* expression, Oid table) {
  core::Strings names;
  for (const Var* column : pg::items<Var>(PG(pull_var_clause(expression, 0))))
    core::add_all(names, {PG(get_attname(table, column->varattno, false))});
  return names;
}

TableTraits read_traits(Oid table) {
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  const pg::Scratch scratch;
  TableTraits traits;
  // A check that calls a function which is not immutable is left out, and so needs no database.
  const pg::Rows calls = pg::query(R"(
    SELECT p.prolang = (SELECT oid FROM pg_language WHERE lanname = 'pltsql'),
      p.provolatile = 'i' OR call.classid <> 'pg_constraint'::regclass, p.proname ~ '^date(part|name|trunc|first)'
    FROM pg_depend part JOIN pg_depend call USING (classid, objid) JOIN pg_proc p ON p.oid = call.refobjid
    WHERE part.refclassid = 'pg_class'::regclass AND part.refobjid = $1::oid AND part.deptype IN ('a', 'i')
      AND part.classid IN ('pg_constraint'::regclass, 'pg_attrdef'::regclass, 'pg_class'::regclass)
      AND call.refclassid = 'pg_proc'::regclass)",
                                   {std::to_string(table)});
  bool runs_tsql = false;
  for (const core::Strings& call : calls) {
    const bool is_tsql = call[0] == "t";
    const bool is_run = call[1] == "t";
    traits.calls_tsql |= is_tsql;
    runs_tsql |= is_tsql && is_run;
    traits.may_read_first_day |= is_run && (is_tsql || call[2] == "t");
  }
  const pg::Rows place = pg::query(R"(
    SELECT d.name, format('%I, "$user", sys, pg_catalog', dbo.nspname)
    FROM sys.babelfish_namespace_ext n JOIN sys.babelfish_sysdatabases d USING (dbid)
      JOIN sys.babelfish_namespace_ext dbo USING (dbid)
    WHERE n.nspname = $1::name AND dbo.orig_name::text COLLATE "C" = 'dbo')",
                                   {pg::name_of(table).schema});
  if (place.empty()) return traits;
  traits.database = place[0][0];
  traits.search_path = place[0][1];
  traits.needs_database = runs_tsql;
  for (const core::Strings& check :
       pg::query("SELECT conname, conbin FROM pg_constraint WHERE conrelid = $1::oid AND contype = 'c'",
                 {std::to_string(table)})) {
    auto* expression = static_cast<Node*>(PG(stringToNode(check[1].c_str())));
    if (PG(contain_mutable_functions(expression))) traits.unsteady_checks.push_back(check[0]);
    if (may_depend_on_first_day(expression)) traits.first_day_checks.push_back(check[0]);
  }
  for (const subscription::GeneratedColumn& column : subscription::generated_columns_of(table))
    if (may_depend_on_first_day(column.expression))
      traits.first_day_columns[PG(get_attname(table, column.number, false))] = columns_in(column.expression, table);
  for (const FormData_pg_attribute& column : pg::columns_of(pg::OpenRelation(table, AccessShareLock))) {
    if (is_rowversion(column.atttypid)) traits.rowversion = column.attnum;
    if (const Oid type = small_datetime_under(column.atttypid)) traits.small_datetime = type;
    int32 length = -1;
    PG(getBaseTypeAndTypmod(column.atttypid, &length));
    if (length != -1) traits.sized_aliases.insert(column.atttypid);
  }
  return traits;
}

void set_search_path(const std::string& path) {
  PG(SetConfigOption("search_path", path.c_str(), PGC_SUSET, PGC_S_SESSION));
}

}  // namespace

bool is_rowversion(Oid type) {
  const engine::IsRowversion* hook = engine::is_rowversion_hook;
  return hook != nullptr && *hook != nullptr && PG((*hook)(type));
}

// Padding does not count, because earlier versions padded what arrived. A sql_variant's text does not tell its type.
std::optional<std::string> identifying_text(Datum value, Oid type) {
  const auto* base = pg::cached<Form_pg_type>(TYPEOID, PG(getBaseType(type)));
  const std::string_view name = pg::schema_name(base->typnamespace) == "sys" ? NameStr(base->typname) : "";
  if (name == "sql_variant") return std::nullopt;
  std::string text = pg::text_of(value, type);
  if (name == "bpchar") text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

std::shared_ptr<const TableTraits> traits_of(Oid table) {
  pg::on_catalog_change(on_invalidation);
  if (const auto found = known_traits.find(table); found != known_traits.end()) return found->second;
  const uint64 before = invalidations;
  auto traits = std::make_shared<const TableTraits>(read_traits(table));
  if (invalidations == before) known_traits[table] = traits;
  return traits;
}

RowRules::RowRules(Oid table) : traits_(traits_of(table)), message_memory_(MessageContext), client_(MyProcPort) {
  if (!traits_->database.empty()) {
    tables_.emplace_back(table, AccessShareLock);
    // Rows that are sent under a partitioned table's name are checked and searched for in its partitions.
    if (tables_.front()->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
      for (Oid partition : pg::with_descendants(table))
        if (partition != table) tables_.emplace_back(partition, AccessShareLock);
    // The server insists that a partition's columns are like those of its ancestors.
    for (Oid ancestor : pg::ancestors_of(table)) tables_.emplace_back(ancestor, AccessShareLock);
  }
  if (OidIsValid(traits_->small_datetime)) unrounded_.emplace(traits_->small_datetime);
  // Like the columns' own lengths, which `adapt` hides, these must not be applied by an input function.
  for (Oid alias : traits_->sized_aliases)
    alias_lengths_.emplace_back(PG(lookup_type_cache(alias, TYPECACHE_DOMAIN_BASE_INFO))->domainBaseTypmod, -1);
  enter_session();
  adapt_descriptors();
  in_force = this;
}

void RowRules::enter_session() {
  if (traits_->needs_database) {
    const std::string before = pg::setting("search_path").value_or("");
    enter_database(traits_->database);
    set_search_path(traits_->search_path);
    search_path_ = before;
  }
  // A T-SQL function expects these two, which a worker lacks.
  if (MessageContext == nullptr) MessageContext = TopTransactionContext;
  if (MyProcPort == nullptr && traits_->calls_tsql) MyProcPort = stand_in_port(false);
  if (!traits_->database.empty()) spoke_tsql_ = engine::set_tsql_dialect(true);
}

RowRules::~RowRules() {
  in_force = nullptr;
  end_search();
  for (const Adapted& adapted : adapted_) {
    for (int i = 0; i < adapted.descriptor->natts; i++)
      TupleDescAttr(adapted.descriptor, i)->atttypmod = adapted.typmods[i];
    for (char* check : adapted.blanked_checks) *check = '{';
    for (FormData_pg_attribute* column : adapted.kept_columns) {
      column->attgenerated = ATTRIBUTE_GENERATED_STORED;
      adapted.descriptor->constr->has_generated_stored = true;
    }
    if (--adapted.descriptor->tdrefcount == 0) FreeTupleDesc(adapted.descriptor);
  }
  if (spoke_tsql_) engine::set_tsql_dialect(*spoke_tsql_);
  MessageContext = message_memory_;
  MyProcPort = client_;
  if (search_path_ && IsTransactionState() && !pg::unwinding())
    set_config_option("search_path", search_path_->c_str(), PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SET, true, DEBUG1,
                      false);
}

void RowRules::use_first_day(int day) {
  if (traits_->may_read_first_day) first_day_.emplace(first_day_of_week(), day);
}

void RowRules::keep_values_of(const core::Strings& columns) {
  if (columns.empty()) return;
  core::add_all(kept_columns_, columns);
  adapt_descriptors();
}

void RowRules::forget_first_day() {
  knows_first_day_ = false;
  adapt_descriptors();
}

void RowRules::leave_out_expressions(Adapted& adapted) {
  TupleConstr* constraints = adapted.descriptor->constr;
  if (constraints == nullptr) return;
  for (const ConstrCheck& check : std::span(constraints->check, constraints->num_check)) {
    const bool cannot_be_judged = core::contains(traits_->unsteady_checks, check.ccname) ||
                                  (!knows_first_day_ && core::contains(traits_->first_day_checks, check.ccname));
    // The server reads an empty expression as one that always holds.
    if (cannot_be_judged && *check.ccbin != '\0') *adapted.blanked_checks.emplace_back(check.ccbin) = '\0';
  }
  if (kept_columns_.empty()) return;
  constraints->has_generated_stored = false;
  for (int i = 0; i < adapted.descriptor->natts; i++) {
    auto* column = TupleDescAttr(adapted.descriptor, i);
    if (column->attgenerated != 0 && core::contains(kept_columns_, NameStr(column->attname))) {
      adapted.kept_columns.emplace_back(column)->attgenerated = 0;
      column->atttypmod = -1;
    }
    constraints->has_generated_stored |= column->attgenerated != 0;
  }
}

void RowRules::adapt_descriptors() {
  for (const pg::OpenRelation& table : tables_) adapt(RelationGetDescr(table.get()));
}

void RowRules::adapt(TupleDesc descriptor) {
  auto adapted = std::ranges::find(adapted_, descriptor, &Adapted::descriptor);
  if (adapted == adapted_.end()) {
    adapted = adapted_.insert(adapted, {.descriptor = descriptor, .typmods = std::vector<int32>(descriptor->natts)});
    descriptor->tdrefcount++;
    // Babelfish's casts pad and cut values by other rules than its input functions, so these get no length to apply.
    for (int i = 0; i < descriptor->natts; i++) {
      auto* column = TupleDescAttr(descriptor, i);
      adapted->typmods[i] = column->atttypmod;
      if (column->attgenerated == 0) column->atttypmod = -1;
    }
  }
  leave_out_expressions(*adapted);
  // The server leaves generated columns out when it compares rows.
  if (searching_ && traits_->rowversion != InvalidAttrNumber) {
    const auto* wanted = TupleDescAttr(RelationGetDescr(tables_.front().get()), traits_->rowversion - 1);
    for (int i = 0; i < descriptor->natts; i++)
      if (auto* column = TupleDescAttr(descriptor, i);
          column->atttypid == wanted->atttypid && column->attgenerated == 0)
        (adapted->hidden_rowversion = column)->attgenerated = ATTRIBUTE_GENERATED_STORED;
  }
}

void RowRules::begin_search() {
  if (tables_.empty()) return;
  searching_ = true;
  adapt_descriptors();
}

void RowRules::end_search() {
  if (!std::exchange(searching_, false)) return;
  for (Adapted& adapted : adapted_)
    if (auto* column = std::exchange(adapted.hidden_rowversion, nullptr)) column->attgenerated = 0;
}

}  // namespace ddlrepl::babelfish
