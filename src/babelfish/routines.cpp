#include "babelfish/routines.hpp"

#include "babelfish/catalogs.hpp"
#include "catalog/objects.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "replay/mappings.hpp"

namespace ddlrepl::babelfish {
namespace {

// The grants on a procedure, by its physical schema and its name.
const std::string kGrants =
    "(p.dbid, p.schema_name::text COLLATE \"C\") IN "
    "(SELECT dbid, lower(orig_name::text COLLATE \"default\") FROM sys.babelfish_namespace_ext WHERE nspname = "
    "$1::name) "
    "AND p.object_name::text COLLATE \"C\" = $2 AND p.object_type::text COLLATE \"C\" = 'p'";

std::optional<core::Command> as_batch(const std::string& source) {
  if (source.empty()) return std::nullopt;
  return core::Command{source, core::Language::tsql_batch};
}

std::optional<core::Command> routine_source(const core::QualifiedName& name) {
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  const core::Strings sources = pg::query_column(
      "SELECT definition FROM sys.babelfish_function_ext WHERE nspname = $1::name AND funcname = $2::name "
      "ORDER BY modify_date::timestamp DESC",
      {name.schema, name.name});
  return sources.empty() ? std::nullopt : as_batch(sources[0]);
}

// Of the rows for views with this name, in whatever schema, it is the one that this transaction has written last.
std::optional<core::Command> source_of_new_view(const std::string& name) {
  std::map<CommandId, std::string> sources;
  for_each_written_row("babelfish_view_def", [&](const WrittenRow& row) {
    if (row.made && !row.removed && row.text("object_name") == name)
      sources[HeapTupleHeaderGetCmin(row.tuple->t_data)] = row.text("definition");
  });
  return sources.empty() ? std::nullopt : as_batch(sources.rbegin()->second);
}

std::optional<core::Command> altered_source(Oid procedure) {
  const core::QualifiedName name = pg::function_name(procedure);
  auto step = routine_source(name);
  if (!step) return step;
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  const core::Strings signatures = pg::query_column(
      "SELECT function_args FROM sys.babelfish_schema_permissions p WHERE " + kGrants, {name.schema, name.name});
  step->arguments = {name.schema, name.name, pg::role_name(pg::cached<Form_pg_proc>(PROCOID, procedure)->proowner),
                     signatures.empty() ? pg::Value() : signatures[0]};
  return step;
}

}  // namespace

std::optional<core::Command> stored_source(Node* tree, Oid altered, const std::vector<ObjectAddress>& created) {
  if (OidIsValid(altered)) return altered_source(altered);
  for (const ObjectAddress& object : created) {
    if (IsA(tree, ViewStmt) && pg::is_relation(object)) return source_of_new_view(pg::name_of(object.objectId).name);
    if (IsA(tree, CreateFunctionStmt) && object.classId == ProcedureRelationId)
      return routine_source(pg::function_name(object.objectId));
  }
  return std::nullopt;
}

Oid find_procedure(const core::QualifiedName& name, bool missing_ok) {
  const core::Strings found =
      pg::query_column("SELECT oid FROM pg_proc WHERE pronamespace = $1::oid AND proname = $2::name AND prokind = 'p'",
                       {std::to_string(pg::find_schema(name.schema)), name.name});
  if (found.size() != 1 && missing_ok) return InvalidOid;
  if (found.size() != 1)
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_FUNCTION,
              .text = "there is not exactly one procedure " + pg::quoted(name.text()),
              .hint = "Create it as the publisher had it."});
  return pg::to_oid(found[0]);
}

Oid altered_procedure(const AlterFunctionStmt* statement) {
  char* name = nullptr;
  const Oid schema = PG(QualifiedNameGetCreationNamespace(statement->func->objname, &name));
  return find_procedure({pg::schema_name(schema), name}, true);
}

Replacement::Replacement(const core::Command& step, Oid subscription_owner) {
  const auto& given = step.arguments;
  if (given.size() != 4 || !given[0] || !given[1] || !given[2])
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE, .text = "malformed event: a batch has the wrong arguments"});
  name_ = {*given[0], *given[1]};
  const std::string owner = replay::Mappings().role(given[2]->substr(0, NAMEDATALEN - 1));
  owner_ = PG(get_role_oid(owner.c_str(), false));
  granted_signature_ = given[3];
  const ObjectAddress old{ProcedureRelationId, find_procedure(name_), 0};
  for (Oid role : {owner_, pg::cached<Form_pg_proc>(PROCOID, old.objectId)->proowner})
    if (!PG(pg::compat::can_become(subscription_owner, role)))
      pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
                .text = "permission denied to alter procedure " + pg::quoted(name_.text()),
                .hint = "Grant role " + pg::quoted(pg::role_name(role)) + " to the subscription's owner."});
  if (const pg::Field acl = pg::row_of(old).value().field(Anum_pg_proc_proacl))
    privileges_ = PG(DatumGetAclPCopy(*acl));
  PG(performDeletion(&old, DROP_RESTRICT, 0));
  PG(CommandCounterIncrement());
}

void Replacement::finish() const {
  const Oid procedure = find_procedure(name_);
  const pg::OpenRelation catalog(ProcedureRelationId, RowExclusiveLock);
  pg::guarded([&] {
    Datum values[Natts_pg_proc] = {};
    bool nulls[Natts_pg_proc] = {};
    bool replaced[Natts_pg_proc] = {};
    values[Anum_pg_proc_proowner - 1] = ObjectIdGetDatum(owner_);
    values[Anum_pg_proc_proacl - 1] = PointerGetDatum(privileges_);
    nulls[Anum_pg_proc_proacl - 1] = privileges_ == nullptr;
    replaced[Anum_pg_proc_proowner - 1] = replaced[Anum_pg_proc_proacl - 1] = true;
    HeapTuple row = heap_modify_tuple(SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(procedure)),
                                      RelationGetDescr(catalog.get()), values, nulls, replaced);
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    deleteSharedDependencyRecordsFor(ProcedureRelationId, procedure, 0);
    recordDependencyOnOwner(ProcedureRelationId, procedure, owner_);
    recordDependencyOnNewAcl(ProcedureRelationId, procedure, 0, owner_, privileges_);
    CommandCounterIncrement();
  });
  if (!granted_signature_) return;
  const pg::Role writer(BOOTSTRAP_SUPERUSERID);
  pg::query("UPDATE sys.babelfish_schema_permissions p SET function_args = $3 WHERE " + kGrants,
            {name_.schema, name_.name, granted_signature_});
}

}  // namespace ddlrepl::babelfish
