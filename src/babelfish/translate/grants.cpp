// Users, roles and grants. A user or a role becomes a role that cannot log in. Logins stay behind: their passwords
// are not sent, and who may connect to the subscriber is for its DBA to say.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/translator.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_default_acl.h"
}

namespace ddlrepl::translate {
namespace {

// The comment on each role that a translation has made. Roles belong to the whole server, so a clone may find those of
// an earlier one. Any other role of that name must not get the grants.
constexpr const char* kMark = "'Translated from Babelfish by ddlrepl'";

// Babelfish makes the three that are left out for each database.
const std::string kPrincipals = R"(
  SELECT r.oid, r.rolname FROM sys.babelfish_authid_user_ext JOIN pg_roles r USING (rolname)
  WHERE orig_username::text COLLATE "C" NOT IN ('dbo', 'db_owner', 'guest'))";

// It has a row for the principal itself, and one for each role that it is a member of.
const std::string kMemberships = "WITH principals AS (" + kPrincipals + R"()
  SELECT DISTINCT p.rolname, g.oid, g.rolname FROM principals p
    LEFT JOIN (pg_auth_members JOIN principals g ON g.oid = roleid) ON member = p.oid WHERE p.oid = $1::oid)";

constexpr const char* kLogin = R"(
  SELECT rolname FROM sys.babelfish_authid_login_ext JOIN pg_roles r USING (rolname)
  WHERE r.oid = $1::oid AND type::text COLLATE "C" IN ('S', 'U')
    AND r.oid <> (SELECT datdba FROM pg_database WHERE datname = current_database()))";

// Each gives the lists of privileges on object $1, with their owner, and the column that they are for.
constexpr const char* kRelationLists = R"(
  SELECT coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)), relowner, 0
  FROM pg_class WHERE oid = $1::oid
  UNION ALL SELECT attacl, relowner, attnum FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
  WHERE attrelid = $1::oid AND NOT attisdropped)";
constexpr const char* kRoutineLists =
    "SELECT coalesce(proacl, acldefault('f', proowner)), proowner, 0 FROM pg_proc WHERE oid = $1::oid";
constexpr const char* kDefaultLists = "SELECT defaclacl, defaclrole, 0 FROM pg_default_acl WHERE oid = $1::oid";

pg::Rows read(const std::string& sql, Oid object) {
  const pg::Role owner(store::extension_owner());
  return pg::query(sql, {std::to_string(object)});
}

struct Privilege {
  Oid grantee;
  std::string role;  // quoted, or PUBLIC
  std::string name;
  AttrNumber column;
  bool is_grantable;
  bool has_translated_grantee;
  bool is_owners;
};

std::vector<Privilege> privileges_in(const char* lists, Oid object) {
  std::vector<Privilege> privileges;
  for (const core::Strings& row :
       read(std::string("SELECT grantee, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, "
                        "privilege_type, place, bool_or(is_grantable), grantee = 0 OR grantee IN (SELECT oid FROM (") +
                kPrincipals + ") p), grantee = owner FROM (" + lists +
                ") lists (acl, owner, place), aclexplode(nullif(acl, '{}')) "
                "GROUP BY grantee, owner, privilege_type, place ORDER BY 4, 2, 3",
            object))
    privileges.push_back({pg::to_oid(row[0]), row[1], row[2], static_cast<AttrNumber>(std::stoi(row[3])), row[4] == "t",
                          row[5] == "t", row[6] == "t"});
  return privileges;
}

// What the privileges are on. Without `sql`, the subscriber lacks it.
struct Target {
  Unit unit;
  std::string identity;
  std::string key{};  // of its piece
  std::string schema{};
  std::string sql{};     // what follows ON
  std::string prefix{};  // what precedes GRANT and REVOKE
};

void add_grants(const Target& target, const char* lists, core::Pieces& pieces) {
  core::Strings left_over;
  bool grants_any = false;
  for (const Privilege& privilege : privileges_in(lists, target.unit.oid)) {
    const std::string what =
        privilege.name + (privilege.column == 0 ? "" : " (" + column_name(target.unit.oid, privilege.column) + ')');
    if (target.sql.empty() || !privilege.has_translated_grantee) {
      const bool is_usual = privilege.is_owners || (privilege.role == "PUBLIC" && what == "EXECUTE");
      if (!is_usual) left_over.push_back("GRANT " + what + " TO " + privilege.role);
      continue;
    }
    // The key has no name in it, for a grant outlasts a rename.
    const std::string option = privilege.is_grantable ? " WITH GRANT OPTION" : "";
    pieces.push_back(
        {.kind = PieceKind::grant,
         .key = core::join(
             {target.key, std::to_string(privilege.grantee), privilege.name, std::to_string(privilege.column) + option},
             "/"),
         .parent = target.key,
         .definition = target.prefix + "GRANT " + what + " ON " + target.sql + " TO " + privilege.role + option,
         .rank = 1,
         .undo = target.prefix + "REVOKE " + what + " ON " + target.sql + " FROM " + privilege.role + " CASCADE",
         .needed_role = privilege.grantee});
    grants_any = true;
  }
  // On Babelfish, everyone may use each schema.
  if (grants_any)
    pieces.push_back({.kind = PieceKind::grant,
                      .key = target.key + "/usage of " + target.schema,
                      .definition = "GRANT USAGE ON SCHEMA " + target.schema + " TO PUBLIC"});
  if (!left_over.empty())
    list_object(key_of(target.unit), "grant", target.identity,
                target.sql.empty() ? "the object is not translated"
                                   : "the grantee is not a user or a role of T-SQL's own making",
                core::join(left_over, "; "), pieces);
}

// Most tables belong to dbo, and have no grant.
bool may_have_grants(Oid relation) {
  const pg::CatalogRow row = pg::cached_row(RELOID, relation).value();
  const std::string owner = pg::role_name(row.form<Form_pg_class>()->relowner);
  return row.field(Anum_pg_class_relacl) || !(owner == "dbo" || owner.ends_with("_dbo")) ||
         std::ranges::any_of(pg::column_rows(relation), [](const pg::CatalogRow& column) {
           return column.field(Anum_pg_attribute_attacl).has_value();
         });
}

std::string marking(const std::string& role) { return "COMMENT ON ROLE " + role + " IS " + kMark; }

}  // namespace

void add_relation_grants(Oid relation, bool is_translated, core::Pieces& pieces) {
  if (!may_have_grants(relation)) return;
  const Piece piece = relation_piece(PieceKind::table, relation);
  const char* word = PG(get_rel_relkind(relation)) == RELKIND_SEQUENCE ? "SEQUENCE " : "TABLE ";
  add_grants({{RelationRelationId, relation},
              piece.qualified_name(),
              piece.key,
              piece.schema,
              is_translated ? word + piece.qualified_name() : ""},
             kRelationLists, pieces);
}

void add_routine_grants(const Unit& unit, const std::string& identity, const Piece* routine, core::Pieces& pieces) {
  if (routine == nullptr) return add_grants({unit, identity}, kRoutineLists, pieces);
  const Target target{unit, identity, routine->key, routine->schema, routine->signature};
  // PostgreSQL lets everyone run a new routine, and Babelfish does not.
  pieces.push_back({.kind = PieceKind::grant,
                    .key = target.key + "/public",
                    .definition = "REVOKE ALL ON " + target.sql + " FROM PUBLIC"});
  add_grants(target, kRoutineLists, pieces);
}

// Babelfish keeps GRANT ... ON SCHEMA as grants on the objects that are there, and default privileges for later ones.
void add_schema_grants(const Unit& unit, const std::string& identity, core::Pieces& pieces) {
  const pg::CatalogRow row = pg::row_of({unit.catalog, unit.oid, 0}).value();
  const auto* defaults = row.form<Form_pg_default_acl>();
  const char* objects = defaults->defaclobjtype == DEFACLOBJ_RELATION   ? "TABLES"
                        : defaults->defaclobjtype == DEFACLOBJ_FUNCTION ? "ROUTINES"
                                                                        : "";
  if (!is_translated_schema(defaults->defaclnamespace)) return add_grants({unit, identity}, kDefaultLists, pieces);
  const std::string schema = pg::identifier(pg::schema_name(defaults->defaclnamespace));
  add_grants({unit, identity, key_of(unit), schema, objects, "ALTER DEFAULT PRIVILEGES IN SCHEMA " + schema + ' '},
             kDefaultLists, pieces);
}

void add_principal(const Unit& unit, core::Pieces& pieces) {
  for (const core::Strings& login : read(kLogin, unit.oid))
    list_object(key_of(unit), "login", pg::identifier(login[0]),
                "logins are not translated; create a role that can log in, and grant it the login's users", login[0],
                pieces);
  const pg::Rows rows = read(kMemberships, unit.oid);
  if (rows.empty()) return;
  const std::string name = pg::identifier(rows[0][0]);
  pieces.push_back({.kind = PieceKind::role,
                    .key = key_of(unit),
                    .name = name,
                    .definition = "CREATE ROLE " + name,
                    .undo = "DROP ROLE " + name});
  pieces.push_back({.kind = PieceKind::grant, .key = key_of(unit) + "/mark", .definition = marking(name)});
  for (const core::Strings& row : rows)
    if (!row[1].empty())
      pieces.push_back({.kind = PieceKind::grant,
                        .key = key_of(unit) + '/' + row[1],
                        .definition = "GRANT " + pg::identifier(row[2]) + " TO " + name,
                        .undo = "REVOKE " + pg::identifier(row[2]) + " FROM " + name,
                        .needed_role = pg::to_oid(row[1])});
}

std::string creation_unless_left_behind(const std::string& role) {
  return "DO " + pg::literal("BEGIN IF shobj_description(to_regrole(" + pg::literal(role) +
                             "), 'pg_authid') IS DISTINCT FROM " + kMark + " THEN CREATE ROLE " + role + "; " +
                             marking(role) + "; END IF; END");
}

std::vector<Oid> all_principals() {
  const pg::Role owner(store::extension_owner());
  std::vector<Oid> roles;
  for (const core::Strings& row : pg::query(kPrincipals)) roles.push_back(pg::to_oid(row[0]));
  return roles;
}

}  // namespace ddlrepl::translate
