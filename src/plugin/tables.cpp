#include "plugin/tables.hpp"

#include "pg/relations.hpp"
#include "plugin/text.hpp"

extern "C" {
#include "access/sysattr.h"
}

namespace ddlrepl::plugin {
namespace {

DecodedTables* current = nullptr;  // invalidation callbacks cannot be unregistered

// As wal2json writes it: a name that is one quoted word loses its quotes.
std::string type_name(const FormData_pg_attribute* attribute) {
  std::string name = PG(format_type_with_typemod(attribute->atttypid, attribute->atttypmod));
  if (name.front() == '"' && name.find('"', 1) == name.size() - 1) return name.substr(1, name.size() - 2);
  return name;
}

bool needs_defaults(Oid type) {
  type = PG(getBaseType(type));
  if (const Oid element = PG(get_element_type(type))) return needs_defaults(element);
  return type == MONEYOID || (type < FirstNormalObjectId && pg::str(PG(format_type_be(type))).starts_with("reg"));
}

void describe_columns(DecodedTable& table, Relation relation) {
  table.memory.reset(PG(AllocSetContextCreate(CacheMemoryContext, "ddlrepl output table", ALLOCSET_SMALL_SIZES)),
                     MemoryContextDelete);
  const bool full = relation->rd_rel->relreplident == REPLICA_IDENTITY_FULL;
  const Bitmapset* key = full ? nullptr : PG(RelationGetIdentityKeyBitmap(relation));
  table.has_identity = full || key != nullptr;
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++) {
    const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(relation), i);
    const bool stored = attribute->attgenerated == '\0' || attribute->attgenerated == ATTRIBUTE_GENERATED_STORED;
    if (attribute->attisdropped || !stored) continue;
    Column& column = table.columns.emplace_back();
    column.index = i;
    column.type = attribute->atttypid;
    column.needs_defaults = needs_defaults(column.type);
    column.opening = "{\"name\":";
    append_string(column.opening, NameStr(attribute->attname));
    append_member(column.opening, "type", type_name(attribute));
    column.opening += ",\"value\":";
    pg::guarded([&] {
      Oid function = InvalidOid;
      getTypeOutputInfo(column.type, &function, &column.varlena);
      fmgr_info_cxt(function, &column.output, table.memory.get());
      column.identifies = full || bms_is_member(attribute->attnum - FirstLowInvalidHeapAttributeNumber, key);
    });
  }
}

void order_like_root(DecodedTable& table, Relation partition) {
  std::ranges::sort(table.columns, {}, [&](const Column& column) {
    return PG(get_attnum(table.root, NameStr(TupleDescAttr(RelationGetDescr(partition), column.index)->attname)));
  });
}

std::shared_ptr<DecodedTable> describe(Relation relation, const Options& options) {
  auto table = std::make_shared<DecodedTable>();
  table->root = root_for(RelationGetRelid(relation), options);
  const auto [schema, name] = pg::name_of(OidIsValid(table->root) ? table->root : RelationGetRelid(relation));
  if (schema == "ddlrepl") {
    if (name == "ddl_events") table->kind = DecodedTable::Kind::bridge;
  } else if (options.rows && PG(is_publishable_relation(relation)) && options.wants(schema, name)) {
    table->kind = DecodedTable::Kind::shown;
    table->name = name_members(schema, name);
    describe_columns(*table, relation);
    if (OidIsValid(table->root)) order_like_root(*table, relation);
  }
  return table;
}

}  // namespace

std::string name_members(const std::string& schema, const std::string& table) {
  std::string result;
  append_member(result, "schema", schema);
  append_member(result, "table", table);
  return result;
}

Oid root_for(Oid table, const Options& options) {
  if (!options.partition_root || !PG(get_rel_relispartition(table))) return InvalidOid;
  const std::vector<Oid> ancestors = pg::ancestors_of(table);
  return ancestors.empty() ? InvalidOid : ancestors.back();  // One that is being detached has none.
}

// Under its root's name, one emptied partition would make a consumer throw away the rows of all the others.
std::string emptied_members(Oid table, const std::vector<Oid>& others, const Options& options) {
  const core::QualifiedName name = pg::name_of(table);
  const Oid root = root_for(table, options);
  const core::QualifiedName listed = OidIsValid(root) ? pg::name_of(root) : name;
  if (!options.wants(listed.schema, listed.name) || std::ranges::count(others, root) > 0) return "";
  std::string members = name_members(name.schema, name.name);
  if (!OidIsValid(root)) return members;
  append_member(members, "root_schema", listed.schema);
  append_member(members, "root_table", listed.name);
  return members;
}

DecodedTables::DecodedTables(const Options& options) : options_(options) {
  // Renaming a schema or a type does not invalidate the tables that use it.
  pg::on_catalog_change(forget, {NAMESPACEOID, TYPEOID});
  current = this;
}

DecodedTables::~DecodedTables() {
  if (current == this) current = nullptr;
}

void DecodedTables::forget(Oid relation) {
  if (current == nullptr || current->known_.empty()) return;
  // A change to a root does not invalidate its partitions.
  if (OidIsValid(relation) && !current->options_.partition_root) {
    current->known_.erase(relation);
  } else {
    current->known_.clear();
  }
}

std::shared_ptr<DecodedTable> DecodedTables::get(Relation relation) {
  const Oid id = RelationGetRelid(relation);
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  auto table = describe(relation, options_);
  known_.emplace(id, table);
  return table;
}

}  // namespace ddlrepl::plugin
