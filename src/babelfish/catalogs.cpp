#include "babelfish/catalogs.hpp"

#include "babelfish/partitions.hpp"
#include "babelfish/server.hpp"
#include "catalog/outbox.hpp"
#include "core/tsql_text.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "executor/spi.h"
#include "pgstat.h"
}

namespace ddlrepl::babelfish {
namespace {

using Row = std::map<std::string, std::string>;

// The rows of a catalog that this transaction has touched, by key.
struct Written {
  std::map<std::string, Row> before;
  std::map<std::string, Row> after;

  std::optional<std::string> earlier(const std::string& key, const char* column) const {
    const auto found = before.find(key);
    return found == before.end() ? std::nullopt : std::optional(found->second.at(column));
  }
};

bool may_be_written(Oid catalog) {
  const auto count = [&](Oid function) { return DatumGetInt64(PG(OidFunctionCall1(function, catalog))); };
  return !pgstat_track_counts || count(F_PG_STAT_GET_XACT_TUPLES_INSERTED) > 0 ||
         count(F_PG_STAT_GET_XACT_TUPLES_UPDATED) > 0 || count(F_PG_STAT_GET_XACT_TUPLES_DELETED) > 0;
}

// The first column is the key.
Written written_to(const char* name, const core::Strings& columns) {
  Written written;
  for_each_written_row(name, [&](const WrittenRow& version) {
    if (version.made == version.removed) return;
    Row row;
    for (const std::string& column : columns) row[column] = version.text(column.c_str());
    (version.made ? written.after : written.before)[row[columns.front()]] = row;
  });
  return written;
}

void note_connect_permissions(std::vector<Change>& changes) {
  const Written users = written_to("babelfish_authid_user_ext",
                                   {"rolname", "type", "orig_username", "database_name", "user_can_connect"});
  for (const auto& [key, user] : users.after) {
    const std::string& name = user.at("orig_username");
    const std::string& can_connect = user.at("user_can_connect");
    const std::string at_first = name == "guest" ? "0" : "1";
    // A user that was there before may have been dropped and created again.
    if (user.at("type") == "R" ||
        (can_connect == at_first && users.earlier(key, "user_can_connect").value_or(at_first) == at_first))
      continue;
    const bool grant = can_connect == "1";
    const bool bare = core::tsql::scan(name).size() == 1;  // here Babelfish takes brackets for a part of the name
    changes.push_back(
        {grant ? "GRANT" : "REVOKE", user.at("database_name"),
         (grant ? "GRANT CONNECT TO " : "REVOKE CONNECT FROM ") + (bare ? name : core::tsql::identifier(name))});
  }
}

// The session's own role may be one of those that get a new name.
Change rename_database(const std::string& from, const std::string& to) {
  if (catalog::has_partial_scope(*catalog::publications()))
    refuse("a new name for a database while a publication covers only some schemas or tables");
  PG(CacheInvalidateRelcacheAll());  // pgoutput would go on using the schemas' old names.
  return {.command_tag = "ALTER DATABASE",
          .database = "master",
          .text = "ALTER DATABASE " + core::tsql::identifier(from) + " MODIFY NAME = " + core::tsql::identifier(to),
          .role = "master_dbo"};
}

std::string name_from(const std::string& query, const std::string& physical) {
  const core::Strings found = pg::query_column(query, {physical});
  return found.empty() ? physical : found[0];
}

}  // namespace

std::string logical_schema(const std::string& physical) {
  return name_from("SELECT orig_name FROM sys.babelfish_namespace_ext WHERE nspname = $1::name", physical);
}

std::string logical_user(const std::string& physical) {
  return name_from("SELECT orig_username FROM sys.babelfish_authid_user_ext WHERE rolname = $1::name", physical);
}

std::string logical_name(const core::QualifiedName& physical) {
  return core::tsql::identifier(logical_schema(physical.schema)) + '.' + core::tsql::identifier(physical.name);
}

std::string give_database(const std::string& database, const std::string& login) {
  return "ALTER AUTHORIZATION ON DATABASE::" + core::tsql::identifier(database) + " TO " +
         core::tsql::identifier(login);
}

void refuse(const std::string& what) {
  // A TDS client is shown no hint.
  pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
            .text = "ddlrepl cannot replicate " + what + "; run it on each server with ddlrepl.capture set to off",
            .hint = "A superuser can allow that with GRANT SET ON PARAMETER ddlrepl.capture."});
}

std::string WrittenRow::text(const char* column) const {
  return pg::str(PG(SPI_getvalue(tuple, shape, SPI_fnumber(shape, column))));
}

void for_each_written_row(const char* catalog, const std::function<void(const WrittenRow&)>& visit) {
  const Oid oid = pg::find_relation({"sys", catalog});
  if (!OidIsValid(oid) || !may_be_written(oid)) return;
  const pg::FreshSnapshot snapshot;
  const pg::OpenRelation table(oid, AccessShareLock);
  pg::Scan scan(table, InvalidOid, {}, SnapshotAny);
  while (HeapTuple tuple = scan.next()) {
    HeapTupleHeader header = tuple->t_data;
    const bool made = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header));
    const bool removed = (header->t_infomask & HEAP_XMAX_INVALID) == 0 &&
                         !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) &&
                         TransactionIdIsCurrentTransactionId(PG(HeapTupleHeaderGetUpdateXid(header)));
    if (made || removed) visit({tuple, RelationGetDescr(table.get()), made, removed});
  }
}

void send(const std::vector<Change>& changes, bool ends_transaction) {
  if (changes.empty()) return;
  const auto publications = catalog::publications();
  for (const Change& change : changes) {
    core::Event event = catalog::start_event(change.command_tag, change.text);
    describe_session(event);
    event.logical_database = change.database;
    event.context.autocommit = ends_transaction && changes.size() == 1;
    if (!change.role.empty()) event.role_name = change.role;
    event.context.body = core::SchemaChange{.steps = {{change.text, core::Language::tsql_batch}}};
    for (const catalog::Publication& publication : *publications)
      if (publication.captures && (publication.all_tables || publication.roles))
        event.context.publications.push_back(publication.name);
    catalog::send(event, *publications);
  }
}

std::vector<Change> unseen_changes() {
  std::vector<Change> changes = unsent_partition_changes();
  const Written databases = written_to("babelfish_sysdatabases", {"dbid", "name", "owner"});
  for (const auto& [key, database] : databases.after)
    if (const auto name = databases.earlier(key, "name"); name && *name != database.at("name"))
      return {rename_database(*name, database.at("name"))};  // It cannot share its transaction.
  note_connect_permissions(changes);
  for (const auto& [key, database] : databases.after)
    if (database.at("owner") != databases.earlier(key, "owner").value_or(pg::role_name(GetSessionUserId())))
      changes.push_back({"ALTER DATABASE", "master", give_database(database.at("name"), database.at("owner"))});
  if (!changes.empty() && !current_database()) changes.clear();  // a restore, or an upgrade of Babelfish
  return changes;
}

}  // namespace ddlrepl::babelfish
