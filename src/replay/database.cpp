#include "replay/database.hpp"

#include "catalog/database_access.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "replay/execute.hpp"

extern "C" {
#include "catalog/pg_database.h"
}

namespace ddlrepl::replay {
namespace {

using Verb = core::DatabaseChange::Verb;

const FormData_pg_database& this_database() { return *pg::cached<Form_pg_database>(DATABASEOID, MyDatabaseId); }

void run_as(Oid role, const core::DatabaseChange& change) {
  const pg::Role author(role);
  pg::query(change.sql(pg::identifier(NameStr(this_database().datname)), pg::identifier(change.role)));
  PG(CommandCounterIncrement());
}

// A database that has an owner of this node's choosing keeps it.
void change_owner(const core::Event& event, const core::DatabaseChange& change) {
  if (pg::role_name(this_database().datdba) == event.role_name && change.role != event.role_name)
    run_as(subscription::my_subscription().owner, change);
}

void change_privileges(const core::Event& event, core::DatabaseChange change) {
  const Oid grantee = change.role.empty() ? ACL_ID_PUBLIC : PG(get_role_oid(change.role.c_str(), true));
  if (!change.role.empty() && !OidIsValid(grantee)) return;
  const core::Strings held = pg::query_column(
      "SELECT privilege_type FROM pg_database, aclexplode(nullif(coalesce(datacl, acldefault('d', datdba)), '{}')) "
      "WHERE datname = current_database() AND grantee = $1::oid AND (is_grantable OR NOT $2::boolean)",
      {std::to_string(grantee), change.grant_option ? "true" : "false"});
  std::erase_if(change.privileges, [&](const std::string& privilege) {
    return core::contains(held, privilege) == (change.verb == Verb::grant);
  });
  if (change.privileges.empty()) return;

  // The server would only warn of an author who may not do this.
  const Oid author = find_author(event);
  for (const std::string& privilege : change.privileges) {
    if (pg::query_column("SELECT has_database_privilege($1::oid, current_database(), $2)",
                         {std::to_string(author), privilege + " WITH GRANT OPTION"}) != core::Strings{"t"})
      pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
                .text = "role " + pg::quoted(event.role_name) + " may not grant or revoke " + privilege +
                        " on this subscriber's database",
                .hint = "Make that role the database's owner, or grant it the privilege WITH GRANT OPTION."});
  }
  run_as(author, change);
}

}  // namespace

void change_database(const core::Event& event, const Mappings& mappings) {
  auto change = std::get<core::DatabaseChange>(event.context.body);
  change.role = mappings.role(change.role);
  // In a cascade the event itself is passed on, so it must not come up again as a change of this node's own.
  const auto publications = catalog::publications();
  catalog::send_database_changes(*publications);
  change.verb == Verb::give ? change_owner(event, change) : change_privileges(event, change);
  catalog::forget_database_changes(*publications);
}

}  // namespace ddlrepl::replay
