#include "replay/mappings.hpp"

#include "pg/sql.hpp"
#include "statements/operations.hpp"
#include "store/empty_tables.hpp"
#include "store/extension.hpp"

extern "C" {
#include "commands/tablespace.h"
}

namespace ddlrepl::replay {
namespace {

enum Column { kKind = 1, kThere, kHere };

bool is_default_tablespace(const std::string& name) {
  return PG(get_tablespace_oid(name.c_str(), true)) == MyDatabaseTableSpace;
}

bool is_partitioned(const RangeVar* name) {
  const Oid table = pg::find_relation(name);
  return PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE;
}

std::string name_argument(FunctionCallInfo fcinfo, int number, const std::string& kind) {
  const std::string given = PG_ARGISNULL(number) ? "" : pg::text_of(PG_GETARG_DATUM(number));
  const core::Strings names = pg::split_identifiers(given);
  if (names.size() != 1 || names[0].empty() || (kind == "role" && names[0] == "public"))
    pg::fail({.sqlstate = ERRCODE_INVALID_NAME,
              .text = pg::quoted(given) + " is not the name of a " + kind,
              .hint = "Write one name as in SQL, with double quotes if it has capitals or spaces."});
  return names[0];
}

void set_mapping(FunctionCallInfo fcinfo, const std::string& kind, Oid (*find)(const char*, bool)) {
  store::require_superuser("map_" + kind);
  const std::string there = name_argument(fcinfo, 0, kind);
  const store::OwnTablesAccess access;
  if (PG_ARGISNULL(1)) {
    pg::query("DELETE FROM ddlrepl.mappings WHERE kind = $1 AND publisher_name = $2::name", {kind, there});
    return;
  }
  const std::string here = name_argument(fcinfo, 1, kind);
  if (!OidIsValid(PG(find(here.c_str(), true))))
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = kind + ' ' + pg::quoted(here) + " does not exist",
              .hint = "Give the publisher's name first, and then the name of a " + kind + " of this server."});
  pg::query(
      "INSERT INTO ddlrepl.mappings VALUES ($1, $2::name, $3::name) "
      "ON CONFLICT (kind, publisher_name) DO UPDATE SET local_name = excluded.local_name",
      {kind, there, here});
}

}  // namespace

Mappings::Mappings() {
  const pg::OpenRelation table(store::own_relation("mappings"), AccessShareLock);
  if (store::is_empty(table)) return;
  pg::Scan scan(table);
  while (HeapTuple row = scan.next()) {
    const auto name = [&](Column column) { return NameStr(*DatumGetName(table.field(row, column).value())); };
    add(pg::text_of(table.field(row, kKind).value()) == "role" ? Kind::role : Kind::tablespace, name(kThere),
        name(kHere));
  }
}

std::string Mappings::default_tablespace(const std::string& name) const {
  const std::string mapped = here(Kind::tablespace, name);
  return has(Kind::tablespace, name) && is_default_tablespace(mapped) ? "" : mapped;
}

// Only default privileges have a role in their name.
void Mappings::map_found_object(std::string& key) const {
  const std::string head = "default acl for role ";
  if (!key.starts_with(head)) return;
  const core::Span span = pg::scan(key.substr(head.size())).at(0).span;
  const std::string there = pg::split_identifiers(key.substr(head.size(), span.end)).at(0);
  key.replace(head.size(), span.end, pg::identifier(role(there)));
}

void Mappings::apply(core::Event& event) const {
  if (auto* change = std::get_if<core::SchemaChange>(&event.context.body); change && change->resolution.objects)
    for (std::string& key : *change->resolution.objects) map_found_object(key);
  event.role_name = role(event.role_name);
  const auto setting = event.context.settings.find("default_tablespace");
  if (setting != event.context.settings.end()) setting->second = default_tablespace(setting->second);
}

void Mappings::map(Kind kind, char*& name) const {
  if (name == nullptr || !has(kind, name)) return;
  const std::string mapped = here(kind, name);
  name = PG(pstrdup(mapped.c_str()));
}

void Mappings::map_tablespaces(Node* tree) const {
  // The server refuses the name of the database's own tablespace for a partitioned table or index.
  const auto map_for_new = [&](char*& name, bool partitioned) {
    const char* before = name;
    map(Kind::tablespace, name);
    if (name != before && partitioned && is_default_tablespace(name)) name = nullptr;
  };
  bool partitioned = false;
  std::vector<Node*> parts;
  if (auto* create = AS(CreateStmt, tree)) {
    partitioned = create->partspec != nullptr;
    map_for_new(create->tablespacename, partitioned);
    parts = pg::items<Node>(create->tableElts);
  } else if (auto* index = AS(IndexStmt, tree)) {
    map_for_new(index->tableSpace, is_partitioned(index->relation));
  } else if (auto* alter = AS(AlterTableStmt, tree)) {
    partitioned = is_partitioned(alter->relation);
    for (AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds)) {
      if (command->subtype == AT_SetTableSpace) map(Kind::tablespace, command->name);
      parts.push_back(command->def);
    }
  } else if (auto* all = AS(AlterTableMoveAllStmt, tree)) {
    map(Kind::tablespace, all->orig_tablespacename);
    map(Kind::tablespace, all->new_tablespacename);
  } else if (auto* filled = AS(CreateTableAsStmt, tree)) {
    map(Kind::tablespace, filled->into->tableSpaceName);
  } else if (auto* schema = AS(CreateSchemaStmt, tree)) {
    for (Node* element : pg::items<Node>(schema->schemaElts)) map_tablespaces(element);
  }
  for (std::size_t i = 0; i < parts.size(); i++) {
    if (auto* constraint = AS(Constraint, parts[i])) map_for_new(constraint->indexspace, partitioned);
    if (auto* column = AS(ColumnDef, parts[i]))
      for (Node* constraint : pg::items<Node>(column->constraints)) parts.push_back(constraint);
  }
}

bool Mappings::leaves_role_alone(Node* tree) const {
  if (const auto* create = AS(CreateRoleStmt, tree)) return is_mapped(create->role);
  if (const auto* alter = AS(AlterRoleStmt, tree)) return is_mapped(alter->role->rolename);
  if (const auto* set = AS(AlterRoleSetStmt, tree)) return set->role != nullptr && is_mapped(set->role->rolename);
  if (const auto* rename = AS(RenameStmt, tree)) return rename->renameType == OBJECT_ROLE && is_mapped(rename->subname);
  if (const auto* label = AS(SecLabelStmt, tree))
    return label->objtype == OBJECT_ROLE && is_mapped(strVal(label->object));
  if (const auto* comment = AS(CommentStmt, tree))
    return comment->objtype == OBJECT_ROLE && is_mapped(strVal(comment->object));
  auto* drop = AS(DropRoleStmt, tree);
  if (drop == nullptr) return false;
  for (RoleSpec* role : pg::items<RoleSpec>(drop->roles))
    if (is_mapped(role->rolename)) drop->roles = PG(list_delete_ptr(drop->roles, role));
  return drop->roles == NIL;
}

bool Mappings::apply(Node* tree) const {
  if (empty()) return true;
  if (leaves_role_alone(tree)) return false;
  // Without a name of its own, a schema takes that of its owner, and has to keep the publisher's.
  if (auto* schema = AS(CreateSchemaStmt, tree); schema != nullptr && schema->schemaname == nullptr)
    schema->schemaname = schema->authrole->rolename;
  if (const auto* grant = AS(GrantRoleStmt, tree))
    for (AccessPriv* granted : pg::items<AccessPriv>(grant->granted_roles)) map(Kind::role, granted->priv_name);
  for (RoleSpec* role : statements::operations_for(tree).roles(tree)) map(Kind::role, role->rolename);
  map_tablespaces(tree);
  return true;
}

void name_current_role(Node* tree, const std::string& author) {
  for (RoleSpec* role : statements::operations_for(tree).roles(tree)) {
    if (role->roletype != ROLESPEC_CURRENT_USER && role->roletype != ROLESPEC_CURRENT_ROLE) continue;
    role->roletype = ROLESPEC_CSTRING;
    role->rolename = PG(pstrdup(author.c_str()));
  }
}

SQL_FUNCTION(ddlrepl_map_role) {
  set_mapping(fcinfo, "role", get_role_oid);
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_map_tablespace) {
  set_mapping(fcinfo, "tablespace", get_tablespace_oid);
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::replay
