// ddlrepl.publish and ddlrepl.unpublish.

#include "capture/bringing.hpp"
#include "capture/configuration.hpp"
#include "capture/filtered_rows.hpp"
#include "capture/hold.hpp"
#include "capture/membership.hpp"
#include "capture/neighbours.hpp"
#include "capture/preload.hpp"
#include "capture/taking_over.hpp"
#include "capture/translation.hpp"
#include "capture/truncation.hpp"
#include "capture/unseen.hpp"
#include "catalog/outbox.hpp"
#include "catalog/owner_changes.hpp"
#include "catalog/role_changes.hpp"
#include "core/leaks.hpp"
#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/patience.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/locks.hpp"
#include "store/brought.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace ddlrepl::capture {
namespace {

// A WAL sender that may have to translate reads the table as it was at its point of the stream.
void open_publications_to_senders() {
  const auto is_open = [] {
    const pg::OpenRelation table(store::own_relation("publications"), AccessShareLock);
    return RelationIsUsedAsCatalogTable(table.get());
  };
  if (!is_open()) change_configuration("ALTER TABLE ddlrepl.publications SET (user_catalog_table = true)", {});
}

std::string publication_argument(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0))
    pg::fail(
        {.sqlstate = ERRCODE_NULL_VALUE_NOT_ALLOWED, .text = "the publication is null", .hint = "Name a publication."});
  return pg::text_of(PG_GETARG_DATUM(0));
}

catalog::Publication check_publishable(const std::string& name, const core::Strings& schemas) {
  const auto publication = find_publication(name);
  const std::string subject = "publication " + pg::quoted(name);
  if (!publication)
    pg::fail(
        {.sqlstate = ERRCODE_UNDEFINED_OBJECT,
         .text = subject + " does not exist",
         .hint = "Create it first, for example with CREATE PUBLICATION " + pg::identifier(name) + " FOR ALL TABLES."});
  if (!publication->inserts)
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = subject + " does not publish inserts",
              .hint = "Schema changes travel as inserted rows.  Add insert to the publication's publish parameter."});
  if (wal_level < WAL_LEVEL_LOGICAL)
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "wal_level is too low for logical replication",
              .hint = "Set wal_level = logical and restart the server."});
  if (publication->all_tables && !schemas.empty())
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = subject + " is FOR ALL TABLES, so its scope cannot be narrowed",
              .hint = "Leave out schemas, or use a publication that was created without FOR ALL TABLES."});
  dialect::current().check_publisher();
  for (const std::string& schema : schemas) {
    if (schema == store::kSchema || schema.rfind("pg_", 0) == 0)
      pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
                .text = "schema " + pg::quoted(schema) + " cannot be published",
                .hint = "Leave it out."});
    if (!OidIsValid(pg::find_schema(schema)))
      pg::report(WARNING, {.sqlstate = ERRCODE_UNDEFINED_SCHEMA,
                           .text = "schema " + pg::quoted(schema) + " does not exist yet",
                           .hint = "Check its spelling.  It is in scope once it is created."});
  }
  return *publication;
}

core::Disclosure disclosure_of(const catalog::Publication& publication) {
  return {.all_tables = publication.all_tables,
          .roles = publication.roles,
          .passwords = publication.passwords,
          .share_events = publication.share_events};
}

void refuse_leaks(const catalog::Publication& published) {
  const auto publications = catalog::publications();
  for (const catalog::Publication& other : *publications) {
    if (!other.captures || other.oid == published.oid) continue;
    for (const auto& [reader, source] : {std::pair(&published, &other), std::pair(&other, &published)}) {
      const std::string leak = core::leak_between(disclosure_of(*reader), disclosure_of(*source), pg::compat::kMajor);
      if (leak.empty()) continue;
      if (published.share_events)
        change_configuration("UPDATE ddlrepl.publications SET share_events = true WHERE publication = $1::name",
                             {reader->name});
      else
        pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  .text = "subscribers of publication " + pg::quoted(reader->name) + " would receive " + leak +
                          " from publication " + pg::quoted(source->name),
                  .hint = "If they may see those, pass share_events => true.",
                  .detail = core::kWhyEventsLeak});
    }
  }
}

}  // namespace

SQL_FUNCTION(ddlrepl_publish) {
  store::require_superuser("publish");
  store::require_current();
  const std::string name = publication_argument(fcinfo);
  const core::Strings schemas = PG_ARGISNULL(1) ? core::Strings() : pg::names_in_array(PG_GETARG_DATUM(1));
  const bool roles = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2);
  const catalog::Publication publication = check_publishable(name, schemas);
  const pg::Value array = schemas.empty() ? pg::Value() : PG(OidOutputFunctionCall(F_ARRAY_OUT, PG_GETARG_DATUM(1)));
  const bool translates = PG_ARGISNULL(3) ? publication.translates : PG_GETARG_BOOL(3);
  const bool passwords = PG_ARGISNULL(4) ? publication.passwords : PG_GETARG_BOOL(4);
  const bool share_events = PG_ARGISNULL(5) ? publication.share_events : PG_GETARG_BOOL(5);
  if (translates) check_translatable(publication, roles);
  if (!share_events) refuse_to_stop_plain_subscribers(name);
  if (dialect::current().can_translate()) open_publications_to_senders();
  // Decoding reads this table, and so it does not allow ON CONFLICT. The lock makes two calls take turns.
  PG(LockDatabaseObject(PublicationRelationId, publication.oid, 1, ExclusiveLock));
  catalog::forget_roles_unless_carried(*catalog::publications());
  // A publication that is new to ddlrepl has no subscribers yet that would have to be told of its tables.
  std::optional<Membership> membership;
  if (publication.is_partial() && !std::ranges::is_permutation(schemas, publication.schemas)) {
    std::vector<Oid> entering;
    for (const std::string& schema : schemas)
      if (!core::contains(publication.schemas, schema)) entering.push_back(pg::find_schema(schema));
    wait_while_held();
    statements::lock_entering_schemas(entering);
    survey_unknown_needs(*catalog::publications());
    membership.emplace(statements::Moves{.publication = name.c_str()}, *catalog::publications());
  }
  forget_facts_unless_captured(*catalog::publications());
  change_configuration("DELETE FROM ddlrepl.publications WHERE publication = $1::name", {name});
  const auto text = [](bool flag) { return flag ? "true" : "false"; };
  change_configuration(
      "INSERT INTO ddlrepl.publications "
      "VALUES ($1::name, $2::name[], $3::boolean, $4::boolean, $5::boolean, $6::boolean)",
      {name, array, text(roles), text(translates), text(passwords), text(share_events)});
  const auto publications = catalog::publications();
  const catalog::Publication published = capturing_publication(name);
  refuse_leaks(published);
  for (const catalog::Publication& one : *publications)
    if (one.oid == published.oid || (one.captures && one.has_bridge())) catalog::list_bridge(one);
  if (membership) {
    for (Oid table : catalog::tables_in_schemas_of(published)) catalog::adopt(published, table);
    membership->send();
  }
  catalog::send_cluster_changes(*catalog::publications());  // The first call notes the state to start from.
  if (!is_shared_preloaded()) add_to_preload_list();
  bool told = false;
  pg::retry_until_locks_are_free(
      [&] { take_over_tables(name); },
      [&] {
        if (std::exchange(told, true)) return;
        pg::report(NOTICE, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                            .text = "waiting for other transactions to let go of tables that have to be changed",
                            .hint = "Tables without a key get REPLICA IDENTITY FULL.  Other sessions go on meanwhile.  "
                                    "Set lock_timeout to limit the wait."});
      });
  if (!publication.captures || !store::knows_brought(published.oid)) survey_needs(published);
  dialect::current().follow_translating_publications();
  PG_RETURN_VOID();
}

// For the script that updates the extension. Its objects can be used only once it has ended, so this waits for the
// commit.
SQL_FUNCTION(ddlrepl_equip_publications) {
  note_all_for_truncation();
  note_all_for_filters();
  take_over_tables_at_commit();
  catalog::look_at_owners_at_commit();
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_unpublish) {
  store::require_superuser("unpublish");
  const std::string name = publication_argument(fcinfo);
  if (pg::query("SELECT FROM ddlrepl.publications WHERE publication = $1::name", {name}).empty())
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = "ddlrepl does not publish " + pg::quoted(name),
              .hint = "ddlrepl.status lists the publications that it does."});
  if (const auto publication = find_publication(name)) catalog::unlist_bridge(*publication);
  forget_publication(name);
  PG_RETURN_VOID();
}

// The update to version 1.2 calls this.
SQL_FUNCTION(ddlrepl_filter_events) {
  const auto publications = catalog::publications();
  for (const catalog::Publication& publication : *publications)
    if (publication.captures && publication.has_bridge()) catalog::list_bridge(publication, true);
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::capture
