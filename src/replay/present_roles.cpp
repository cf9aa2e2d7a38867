#include "replay/present_roles.hpp"

#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "subscription/role_refresh.hpp"

namespace ddlrepl::replay {
namespace {

bool holds(const std::string& condition, Oid parameter) {
  const store::OwnTablesAccess access;
  return pg::query_column("SELECT " + condition, {std::to_string(parameter)}) == core::Strings{"t"};
}

// Each database of the publisher's cluster tells of the same roles, and any of their subscriptions may be ahead.
bool other_databases_follow() {
  return holds("EXISTS (SELECT FROM pg_subscription WHERE subdbid <> $1::oid)", MyDatabaseId);
}

bool has_been_copied(Oid role) { return holds("EXISTS (SELECT FROM ddlrepl.copied_roles WHERE role = $1::oid)", role); }

// This server's administration or replication depends on these, or they stand in for other roles.
bool is_spared(Oid role) {
  return role == BOOTSTRAP_SUPERUSERID || holds(R"($1::oid IN (
    SELECT subowner FROM pg_subscription UNION ALL SELECT usesysid FROM pg_stat_replication
    UNION ALL SELECT r.oid FROM ddlrepl.mappings JOIN pg_roles r ON rolname = local_name WHERE kind = 'role'))",
                                                role);
}

bool has_attributes(Oid role, const List* options) {
  const auto* row = pg::cached<Form_pg_authid>(AUTHOID, role);
  const std::map<std::string, bool> present{{"superuser", row->rolsuper},       {"inherit", row->rolinherit},
                                            {"createrole", row->rolcreaterole}, {"createdb", row->rolcreatedb},
                                            {"canlogin", row->rolcanlogin},     {"isreplication", row->rolreplication},
                                            {"bypassrls", row->rolbypassrls}};
  return std::ranges::all_of(pg::items<DefElem>(options), [&](DefElem* option) {
    return !present.contains(option->defname) || present.at(option->defname) == PG(defGetBoolean(option));
  });
}

void stop_for_own_role(Oid role, const core::Event& event, const std::string& detail) {
  pg::fail(
      {.sqlstate = ERRCODE_DUPLICATE_OBJECT,
       .text =
           "replay would change role " + pg::quoted(pg::role_name(role)) + ", which did not come from the publisher",
       .hint = "If the two roles are meant to be the same, call ddlrepl.approve(" + std::to_string(event.id) + ").",
       .detail = detail});
}

// The roles that the statement changes or grants. A missing one has an invalid OID.
std::vector<Oid> subjects_of(Node* tree) {
  const char* name = nullptr;
  if (const auto* create = AS(CreateRoleStmt, tree)) name = create->role;
  if (const auto* alter = AS(AlterRoleStmt, tree)) name = alter->role->rolename;
  if (const auto* alter = AS(AlterRoleSetStmt, tree); alter != nullptr && alter->role != nullptr)
    name = alter->role->rolename;
  if (const auto* rename = AS(RenameStmt, tree)) name = rename->subname;
  if (const auto* comment = AS(CommentStmt, tree)) name = strVal(comment->object);
  if (name != nullptr) return {PG(get_role_oid(name, true))};
  std::vector<Oid> roles;
  if (const auto* drop = AS(DropRoleStmt, tree))
    for (const RoleSpec* role : pg::items<RoleSpec>(drop->roles)) roles.push_back(PG(get_rolespec_oid(role, true)));
  if (const auto* grant = AS(GrantRoleStmt, tree))
    for (const AccessPriv* role : pg::items<AccessPriv>(grant->granted_roles))
      roles.push_back(PG(get_role_oid(role->priv_name, true)));
  return roles;
}

bool lacks_all_members(const GrantRoleStmt* grant) {
  return grant != nullptr && std::ranges::none_of(pg::items<RoleSpec>(grant->grantee_roles), [](const RoleSpec* role) {
           return OidIsValid(PG(get_rolespec_oid(role, true)));
         });
}

// A subscriber need not have all of the publisher's roles, and so may lack a grantor or its ADMIN option.
void fit_grantor(GrantRoleStmt* grant, Oid role) {
  const Oid grantor = grant->grantor == nullptr ? InvalidOid : PG(get_rolespec_oid(grant->grantor, true));
  if (!OidIsValid(grantor) || (grant->is_grant && !PG(is_admin_of_role(grantor, role)))) grant->grantor = nullptr;
}

}  // namespace

bool fit_to_present_roles(Node* tree, const core::Event& event, bool is_approved) {
  const bool reconciles = std::get<core::RoleChange>(event.context.body).reconciles;
  const std::vector<Oid> subjects = subjects_of(tree);
  const bool is_shared = other_databases_follow();
  if (is_shared) subscription::refresh_roles_at_commit();
  if (subjects.empty() || (!reconciles && !is_shared)) return true;
  auto* grant = AS(GrantRoleStmt, tree);
  const auto* create = AS(CreateRoleStmt, tree);
  if (std::ranges::count(subjects, InvalidOid) == std::ssize(subjects) || lacks_all_members(grant))
    return create != nullptr;
  if (auto* drop = AS(DropRoleStmt, tree)) drop->missing_ok = true;
  if (!reconciles) return create == nullptr;

  const Oid role = subjects.front();
  if (grant == nullptr && is_spared(role)) return false;
  if (grant != nullptr) fit_grantor(grant, role);
  if (is_approved || has_been_copied(role)) return create == nullptr;
  if (create != nullptr && !has_attributes(role, create->options) && !is_shared)
    stop_for_own_role(role, event, "The publisher has a new role of that name, with other attributes.");
  if (PG(superuser_arg(role)) && role != BOOTSTRAP_SUPERUSERID)
    stop_for_own_role(role, event, "It is a superuser here, and it is not known who has changed it on the publisher.");
  return create == nullptr;
}

}  // namespace ddlrepl::replay
