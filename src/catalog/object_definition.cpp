#include "catalog/object_definition.hpp"

#include "catalog/definition.hpp"
#include "catalog/objects.hpp"
#include "catalog/reader.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_collation.h"
}

// A subscriber compares the first statement with its own for an object that it has already.

namespace ddlrepl::catalog {
namespace {

constexpr const char* kType = R"(
  SELECT CASE typtype
    WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype, (
      SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
    WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype, (
      SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
                               ' COLLATE ' || nullif(attcollation, a.typcollation)::regcollation), ', ' ORDER BY attnum)
      FROM pg_attribute JOIN pg_type a ON a.oid = atttypid WHERE attrelid = t.typrelid AND attnum > 0))
    WHEN 'd' THEN concat('CREATE DOMAIN ', t.oid::regtype, ' AS ', format_type(typbasetype, typtypmod),
      (SELECT ' COLLATE ' || nullif(t.typcollation, b.typcollation)::regcollation FROM pg_type b WHERE b.oid = t.typbasetype),
      ' DEFAULT (' || pg_get_expr(typdefaultbin, 0) || ')', CASE WHEN typnotnull THEN ' NOT NULL' END,
      (SELECT string_agg(format(' CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)), '' ORDER BY conname)
       FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated))
    WHEN 'r' THEN (
      SELECT concat('CREATE TYPE ', t.oid::regtype, ' AS RANGE (subtype = ', rngsubtype::regtype,
                    ', multirange_type_name = ', rngmultitypid::regtype,
                    ', subtype_opclass = ', opcnamespace::regnamespace, '.', quote_ident(opcname),
                    ', collation = ' || nullif(rngcollation, 0)::regcollation,
                    ', subtype_diff = ' || (SELECT format('%s.%I', pronamespace::regnamespace, proname)
                                            FROM pg_proc WHERE oid = rngsubdiff), ')')
      FROM pg_range JOIN pg_opclass o ON o.oid = rngsubopc WHERE rngtypid = t.oid AND rngcanonical = 0) END, 0
  FROM pg_type t WHERE oid = $1::oid
  UNION ALL
  SELECT format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', contypid::regtype, conname, pg_get_constraintdef(oid)), 1
  FROM pg_constraint WHERE contypid = $1::oid AND NOT convalidated ORDER BY 2, 1)";

core::Strings creation_of_collation(const NamedObject& collation) {
  const std::string provider = collation["provider"];
  const std::string locale = pg::literal(collation["locale"]);
  return {"CREATE COLLATION " + collation.name.identity + " (" +
          (provider == "c"
               ? "lc_collate = " + locale + ", lc_ctype = " + pg::literal(collation["ctype"])
               : std::string("provider = ") + (provider == "i" ? "icu" : "builtin") + ", locale = " + locale) +
          (collation["rules"].empty() ? "" : ", rules = " + pg::literal(collation["rules"])) +
          ", deterministic = " + collation["deterministic"] + ')'};
}

core::Strings creation_of(const ObjectAddress& address, const NamedObject& object) {
  const std::string& identity = object.name.identity;
  const std::vector<pg::Value> oid{std::to_string(address.objectId)};
  switch (address.classId) {
    case NamespaceRelationId:
      return {"CREATE SCHEMA " + identity};
    case ExtensionRelationId:
      return {"CREATE EXTENSION " + identity + " SCHEMA " + object["schema"]};
    case CollationRelationId:
      return creation_of_collation(object);
    case TypeRelationId:
      return pg::query_column(kType, oid);
    case ProcedureRelationId:
      return pg::query_column("SELECT pg_get_functiondef(oid) FROM pg_proc WHERE oid = $1::oid AND prokind <> 'a'",
                              oid);
    case RelationRelationId:
      return {define_sequence(address.objectId)};
    default:
      return {};
  }
}

}  // namespace

core::Strings define_object(const ObjectAddress& address) {
  if (pg::is_relation(address) && PG(get_rel_relkind(address.objectId)) != RELKIND_SEQUENCE) {
    TableDefinition definition = define_table(address.objectId);
    for (const core::Strings& ties : {definition.parents, definition.foreign_keys, definition.surroundings})
      core::add_all(definition.table, ties);
    return definition.table;
  }
  Reader reader(core::kForDefinition);
  const pg::FreshSnapshot snapshot;
  const NamedObject object = reader.object(address);
  core::Strings statements = creation_of(address, object);
  if (statements.empty() || statements.front().empty()) return {};
  if (address.classId == ExtensionRelationId) return statements;  // Its script sees to the rest.

  std::string name = address.classId == ProcedureRelationId ? "routine" : object.name.type;
  std::ranges::transform(name, name.begin(), pg_ascii_toupper);
  name += ' ' + object.name.identity;
  if (!object["comment"].empty()) statements.push_back("COMMENT ON " + name + " IS " + pg::literal(object["comment"]));
  const std::string owner = pg::identifier(object["owner"]);
  if (address.classId == TypeRelationId || address.classId == ProcedureRelationId)
    statements.push_back("REVOKE ALL ON " + name + " FROM PUBLIC");
  for (const core::Grant& grant : object.grants)
    if (grant.grantee != owner)
      statements.push_back("GRANT " + grant.privilege + " ON " + name + " TO " + grant.grantee +
                           (grant.is_grantable ? " WITH GRANT OPTION" : ""));
  statements.push_back("ALTER " + name + " OWNER TO " + owner);
  return statements;
}

core::Strings define_default_privileges(Oid schema) {
  return pg::query_column(R"(
    SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA %s GRANT %s ON %s TO %s%s', defaclrole::regrole,
                  defaclnamespace::regnamespace, privilege_type,
                  CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' ELSE 'TYPES' END,
                  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
    FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclnamespace = $1::oid ORDER BY 1)",
                          {std::to_string(schema)});
}

}  // namespace ddlrepl::catalog
