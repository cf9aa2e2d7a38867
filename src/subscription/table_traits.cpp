#include "subscription/table_traits.hpp"

#include "catalog/keys.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/compat_rows.hpp"
#include "pg/columns.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "catalog/pg_am.h"
#include "catalog/pg_partitioned_table.h"
#include "commands/trigger.h"
#include "nodes/nodeFuncs.h"
#include "utils/rls.h"
}

namespace ddlrepl::subscription {
namespace {

using CatalogRows = std::vector<pg::CatalogRow>;

struct Calls {
  bool users_function = false;
  bool sql_function = false;
  bool on_constants = false;  // The planner makes such a call of a user's function itself.
  bool knows_role = false;    // It is compiled code that is not immutable, or a keyword such as CURRENT_USER.
  std::vector<Oid>* domains = nullptr;
};

// These two are plain server code.
bool note_function(Oid function, void* context) {
  Calls& calls = *static_cast<Calls*>(context);
  HeapTuple found = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
  if (found == nullptr) return false;
  const auto* row = pg::form<Form_pg_proc>(found);
  const bool is_compiled = row->prolang == ClanguageId || row->prolang == INTERNALlanguageId;
  if (is_compiled || function < FirstNormalObjectId) {
    calls.knows_role |= row->provolatile != PROVOLATILE_IMMUTABLE && function != F_NOW;
    return false;
  }
  calls.sql_function |= row->prolang == SQLlanguageId;
  return calls.users_function = true;
}

bool note_calls(Node* node, void* context) {
  if (node == nullptr) return false;
  Calls& calls = *static_cast<Calls*>(context);
  if (const auto* keyword = AS(SQLValueFunction, node)) calls.knows_role |= keyword->type == NAMEOID;
  if (const auto* cast = AS(CoerceToDomain, node)) calls.domains->push_back(cast->resulttype);
  if (check_functions_in_node(node, note_function, context) && !contain_var_clause(node)) calls.on_constants = true;
  return pg::compat::walk(node, note_calls, context);
}

enum class Place { check, generated_column, plain_default, index, partition_key, domain };

class CodeFinder {
 public:
  CodeFinder(Oid table, TableTraits& traits) : table_(table), traits_(traits) {}

  // This runs for each table that a statement has touched, so it reads only the catalogs that can have something.
  void look(const FormData_pg_class& table, const CatalogRows& columns, const CatalogRows& indexes) {
    for (const pg::CatalogRow& row : columns) types_.push_back(row.form<Form_pg_attribute>()->atttypid);
    if (table.relchecks > 0)
      for (const pg::CatalogRow& row : pg::catalog_rows(ConstraintRelationId, {{Anum_pg_constraint_conrelid, table_}}))
        add(row.field(Anum_pg_constraint_conbin), Place::check);
    if (std::ranges::any_of(columns,
                            [](const pg::CatalogRow& row) { return row.form<Form_pg_attribute>()->atthasdef; }))
      look_at_defaults();
    for (const pg::CatalogRow& row : indexes)
      for (AttrNumber column : {Anum_pg_index_indexprs, Anum_pg_index_indpred}) add(row.field(column), Place::index);
    if (table.relispartition || table.relkind == RELKIND_PARTITIONED_TABLE) look_at_partition_keys();
    if (table.relhastriggers) look_at_triggers();
    look_at_domains();
  }

 private:
  void look_at_defaults() {
    for (const pg::CatalogRow& row : pg::catalog_rows(AttrDefaultRelationId, {{Anum_pg_attrdef_adrelid, table_}})) {
      const bool generates = PG(get_attgenerated(table_, row.form<Form_pg_attrdef>()->adnum)) != '\0';
      add(row.field(Anum_pg_attrdef_adbin), generates ? Place::generated_column : Place::plain_default);
    }
  }

  void look_at_partition_keys() {
    for (Oid parent : pg::with_ancestors(table_))
      for (const pg::CatalogRow& row :
           pg::catalog_rows(PartitionedRelationId, {{Anum_pg_partitioned_table_partrelid, parent}}))
        add(row.field(Anum_pg_partitioned_table_partexprs), parent == table_ ? Place::partition_key : Place::check);
  }

  void look_at_triggers() {
    for (const pg::CatalogRow& row : pg::catalog_rows(TriggerRelationId, {{Anum_pg_trigger_tgrelid, table_}})) {
      const auto* trigger = row.form<Form_pg_trigger>();
      if (trigger->tgisinternal && trigger->tgparentid == InvalidOid) continue;
      if (trigger->tgenabled != TRIGGER_FIRES_ALWAYS && trigger->tgenabled != TRIGGER_FIRES_ON_REPLICA) continue;
      traits_.has_triggers = true;
      note_owner();
      add(row.field(Anum_pg_trigger_tgqual), Place::check);
    }
  }

  // A domain's check may cast to other domains, which `add` appends.
  void look_at_domains() {
    std::set<Oid> seen;
    while (!types_.empty()) {
      const Oid type = types_.back();
      types_.pop_back();
      if (type < FirstNormalObjectId) continue;
      for (const pg::TypeUse& use : pg::types_within({type}))
        if (seen.insert(use.type).second && PG(get_typtype(use.type)) == TYPTYPE_DOMAIN)
          for (const pg::CatalogRow& row :
               pg::catalog_rows(ConstraintRelationId,
                                {{Anum_pg_constraint_conrelid, InvalidOid}, {Anum_pg_constraint_contypid, use.type}}))
            add(row.field(Anum_pg_constraint_conbin), Place::domain);
    }
  }

  void add(const pg::Field& stored, Place place) {
    if (!stored) return;
    const std::string text = pg::text_of(*stored);
    Calls calls{.domains = &types_};
    PG(note_calls(static_cast<Node*>(stringToNode(text.c_str())), &calls));
    // A default is evaluated only for a column that the DBA has added or left out, and most call nextval.
    if (place == Place::plain_default) calls.knows_role = false;
    if (!calls.users_function && !calls.knows_role) return;
    note_owner();
    traits_.has_generating_calls |= place == Place::generated_column;
    // The server keeps a domain's checks with their functions inlined.
    traits_.has_unhooked_calls |= calls.knows_role || (place == Place::domain && calls.sql_function);
    const bool is_planned_early = place == Place::index || place == Place::generated_column;
    traits_.has_early_calls |= calls.users_function && (place == Place::domain || place == Place::partition_key ||
                                                        (is_planned_early && calls.on_constants));
  }

  void note_owner() {
    if (const auto* table = pg::cached<Form_pg_class>(RELOID, table_)) traits_.owners_of_code.insert(table->relowner);
  }

  Oid table_;
  TableTraits& traits_;
  std::vector<Oid> types_;
};

bool is_key_to_search_by(const pg::CatalogRow& row) {
  const auto* index = row.form<Form_pg_index>();
  return (index->indisprimary || index->indisreplident) && index->indimmediate && index->indisvalid &&
         !catalog::has_generated_column(*index);
}

CatalogRows indexes_of(Oid table) { return pg::catalog_rows(IndexRelationId, {{Anum_pg_index_indrelid, table}}); }

bool is_keyless(Oid table) { return std::ranges::none_of(indexes_of(table), is_key_to_search_by); }

// A worker takes only an index without a condition whose first column is one that the publisher sends.
std::optional<SearchedIndex> as_searched_index(const pg::CatalogRow& row) {
  constexpr int kFirstThatSearchesHashIndexes = 17;
  const auto* form = row.form<Form_pg_index>();
  const auto* relation = pg::cached<Form_pg_class>(RELOID, form->indexrelid);
  if (relation == nullptr || !form->indislive || row.field(Anum_pg_index_indpred)) return std::nullopt;
  SearchedIndex index{.table = form->indrelid, .index = form->indexrelid, .is_valid = form->indisvalid};
  for (int i = 0; i < form->indnkeyatts; i++) {
    const AttrNumber number = form->indkey.values[i];
    const auto found = number > 0 ? pg::row_of({RelationRelationId, index.table, number}) : std::nullopt;
    const auto* column = found ? found->form<Form_pg_attribute>() : nullptr;
    if (i == 0 && (column == nullptr || column->attgenerated != '\0')) return std::nullopt;
    if (column == nullptr) continue;
    index.columns.emplace_back(NameStr(column->attname));
    index.has_generated_column |= column->attgenerated != '\0';
    if (relation->relam == HASH_AM_OID && pg::compat::kMajor >= kFirstThatSearchesHashIndexes &&
        !pg::compat::is_never_null(*column))
      index.hashes_nulls_of = number;
  }
  return index;
}

void add_searched_types(const CatalogRows& columns, TableTraits& traits) {
  for (const pg::CatalogRow& row : columns) {
    const auto* column = row.form<Form_pg_attribute>();
    if (column->attgenerated != '\0') continue;
    traits.searched_types.insert(column->atttypid);
    traits.has_loose_equality |= catalog::has_loose_equality(*column);
  }
}

bool may_store_rows(Oid role, Oid table) {
  constexpr AclMode kNeeded = ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE;
  if (PG(get_rel_relkind(table)) == '\0') return true;  // It is being dropped.
  return PG(pg_class_aclmask(table, role, kNeeded, ACLMASK_ALL)) == kNeeded &&
         PG(check_enable_rls(table, role, true)) != RLS_ENABLED;
}

bool known_traits_are_stale = false;

}  // namespace

bool has_rows_without_key(Oid table) { return std::ranges::any_of(rows::storing_tables(table), is_keyless); }

std::vector<SearchedIndex> searched_indexes_of(Oid table) {
  std::vector<SearchedIndex> found;
  if (pg::compat::kMajor < kFirstThatSearchesIndexes) return found;
  for (Oid member : rows::storing_tables(table))
    if (is_keyless(member))
      for (const pg::CatalogRow& row : indexes_of(member))
        if (auto index = as_searched_index(row)) found.push_back(std::move(*index));
  return found;
}

TableTraits read_traits(Oid table) {
  const pg::Scratch scratch;
  TableTraits traits{.searched_indexes = searched_indexes_of(table)};
  const bool is_partitioned = PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE;
  const auto* root = pg::cached<Form_pg_class>(RELOID, table);
  for (Oid member : is_partitioned ? pg::with_descendants(table) : std::vector{table}) {
    const auto* row = pg::cached<Form_pg_class>(RELOID, member);
    if (row == nullptr) continue;
    const CatalogRows columns = pg::column_rows(member);
    const CatalogRows indexes = indexes_of(member);
    if (row->relkind == RELKIND_RELATION && std::ranges::none_of(indexes, is_key_to_search_by))
      add_searched_types(columns, traits);
    CodeFinder(member, traits).look(*row, columns, indexes);
    traits.is_closed_to_owner |= root != nullptr && !may_store_rows(root->relowner, member);
  }
  return traits;
}

std::shared_ptr<const TableTraits> traits_for_rows(Oid table) {
  static auto& known = *new std::map<Oid, std::shared_ptr<const TableTraits>>;  // The process may exit at any point.
  pg::on_catalog_change([](Oid) { known_traits_are_stale = true; }, {CONSTROID, PROCOID, AUTHOID, AUTHMEMROLEMEM});
  if (std::exchange(known_traits_are_stale, false)) known.clear();
  if (const auto found = known.find(table); found != known.end()) return found->second;
  if (!subscription_takes_events()) return nullptr;
  const bool is_own = store::is_own_schema(PG(get_rel_namespace(table)));
  return known[table] = is_own ? nullptr : std::make_shared<const TableTraits>(read_traits(table));
}

bool subscription_takes_events() {
  static bool takes = false;
  return takes = takes || (store::installed() && following(my_subscription().oid, store::bridge_table()).registered());
}

}  // namespace ddlrepl::subscription
