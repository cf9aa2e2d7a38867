#include "plugin/tables.hpp"

#include "plugin/text.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_publication.h"
#include "utils/inval.h"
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

std::shared_ptr<DecodedTable> describe(Relation relation, const Options& options) {
  auto table = std::make_shared<DecodedTable>();
  const std::string schema = pg::str(PG(get_namespace_name(RelationGetNamespace(relation))));
  const std::string name = RelationGetRelationName(relation);
  if (schema == "ddlrepl") {
    if (name == "ddl_events") table->kind = DecodedTable::Kind::bridge;
  } else if (options.rows && PG(is_publishable_relation(relation)) && options.wants(schema, name)) {
    table->kind = DecodedTable::Kind::shown;
    table->name = name_members(schema, name);
    describe_columns(*table, relation);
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

DecodedTables::DecodedTables(const Options& options) : options_(options) {
  static bool listening = false;
  if (!listening) {
    pg::guarded([] {
      CacheRegisterRelcacheCallback([](Datum, Oid relation) { forget(relation); }, 0);
      // Renaming a schema or a type does not invalidate the tables that use it.
      CacheRegisterSyscacheCallback(
          NAMESPACEOID, [](Datum, int, uint32) { forget(InvalidOid); }, 0);
      CacheRegisterSyscacheCallback(
          TYPEOID, [](Datum, int, uint32) { forget(InvalidOid); }, 0);
    });
    listening = true;
  }
  current = this;
}

DecodedTables::~DecodedTables() {
  if (current == this) current = nullptr;
}

void DecodedTables::forget(Oid relation) {
  if (current == nullptr || current->known_.empty()) return;
  if (OidIsValid(relation)) {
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
