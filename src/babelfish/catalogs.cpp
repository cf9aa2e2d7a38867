#include "babelfish/catalogs.hpp"

#include "babelfish/server.hpp"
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
  const Oid oid = pg::find_relation({"sys", name});
  if (!OidIsValid(oid) || !may_be_written(oid)) return written;
  const pg::FreshSnapshot snapshot;
  const pg::OpenRelation catalog(oid, AccessShareLock);
  TupleDesc shape = RelationGetDescr(catalog.get());
  pg::Scan scan(catalog, InvalidOid, {}, SnapshotAny);
  while (HeapTuple tuple = scan.next()) {
    HeapTupleHeader header = tuple->t_data;
    const bool made = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header));
    const bool removed = (header->t_infomask & HEAP_XMAX_INVALID) == 0 &&
                         !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) &&
                         TransactionIdIsCurrentTransactionId(PG(HeapTupleHeaderGetUpdateXid(header)));
    if (made == removed) continue;
    Row row;
    for (const std::string& column : columns)
      row[column] = pg::str(PG(SPI_getvalue(tuple, shape, SPI_fnumber(shape, column.c_str()))));
    (made ? written.after : written.before)[row[columns.front()]] = row;
  }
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

std::vector<Change> unseen_changes() {
  std::vector<Change> changes;
  const Written databases = written_to("babelfish_sysdatabases", {"dbid", "name", "owner"});
  for (const char* catalog : {"babelfish_partition_function", "babelfish_partition_scheme"}) {
    const Written rows = written_to(catalog, {"dbid"});
    const auto database_stays = [&](auto& row) { return databases.before.count(row.first) == 0; };
    if ((!rows.after.empty() || std::any_of(rows.before.begin(), rows.before.end(), database_stays)) &&
        current_database())
      refuse("a partition function or scheme");
  }
  note_connect_permissions(changes);
  for (const auto& [key, database] : databases.after)
    if (database.at("owner") != databases.earlier(key, "owner").value_or(pg::role_name(GetSessionUserId())))
      changes.push_back({"ALTER DATABASE", "master", give_database(database.at("name"), database.at("owner"))});
  if (!changes.empty() && !current_database()) changes.clear();  // a restore, or an upgrade of Babelfish
  return changes;
}

}  // namespace ddlrepl::babelfish
