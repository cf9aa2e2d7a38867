#include "cli/check/database.hpp"

#include "cli/check/servers.hpp"

namespace ddlrepl::cli::check {
namespace {

// Below this size, a scan for each changed row does not hold a subscriber up.
constexpr long long kSlowTableBytes = 1 << 20;

// The last column tells whether the table has a unique index that could be its replica identity.
constexpr const char* kKeylessTables = R"(
  SELECT oid, relreplident, pg_relation_size(oid),
    relreplident = 'd' AND EXISTS (
      SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indimmediate
        AND indpred IS NULL AND indexprs IS NULL
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey) AND NOT attnotnull))
  FROM pg_class c
  WHERE oid = ANY ($1) AND NOT EXISTS (
    SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
      AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END))";

// A condition on `entry` follows.
const std::string kRolesWithSetting = R"(
  SELECT CASE setrole WHEN 0 THEN 'all roles' ELSE 'role ' || setrole::regrole END
  FROM pg_db_role_setting, unnest(setconfig) entry
  WHERE setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database())) AND )";

// Remembers which types have an equality operator. The planner knows that best, for arrays and composite types too.
class ComparableTypes {
 public:
  explicit ComparableTypes(Connection& connection) : connection_(connection) {}

  bool contains(const std::string& type) {
    const auto [known, is_new] = comparable_.emplace(type, true);
    try {
      if (is_new) connection_.query("EXPLAIN SELECT DISTINCT NULL::" + type);
    } catch (const CommandFailure& failure) {
      if (failure.first().sqlstate.empty()) throw;
      known->second = failure.first().sqlstate != "42883";
    }
    return known->second;
  }

 private:
  Connection& connection_;
  std::map<std::string, bool> comparable_;
};

// Why REPLICA IDENTITY FULL cannot stand in for the table's key, or nothing if it can.
std::string obstacle_to_full_identity(Connection& publisher, const PublishedTable& table, ComparableTypes& types) {
  if (!table.left_out.empty()) return "The publication has a column list for it.";
  if (publisher.major() >= 18 && !table.generated.empty()) return "It has a generated column.";
  for (const ResultRow& column : publisher.query(
           "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = $1 AND attname = ANY ($2)",
           {table.oid, array_of(table.columns)})) {
    if (!types.contains(column[1]))
      return "Its column " + in_quotes(column[0]) + " is of type " + column[1] + ", which has no equality operator.";
  }
  return "";
}

// A subscriber searches by the index of the replica identity, or else by the primary key. ddlrepl.publish replaces the
// default identity with another unique index if there is one.
constexpr const char* kTablesWithGeneratedKey = R"(
  WITH indexes AS (
    SELECT i.*, bool_or(attgenerated <> '') AS is_generated, bool_and(attnotnull) AS is_not_null
    FROM (SELECT indexrelid, indrelid, indisprimary, indisreplident, indkey[0:indnkeyatts - 1] AS columns FROM pg_index
          WHERE indrelid = ANY ($1) AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL
            AND indexprs IS NULL) i
    JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (columns) GROUP BY 1, 2, 3, 4, 5)
  SELECT c.oid FROM pg_class c JOIN indexes ON indrelid = c.oid
  WHERE is_generated AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
    AND NOT (relreplident = 'd' AND c.oid IN (SELECT indrelid FROM indexes WHERE is_not_null AND NOT is_generated))
  ORDER BY 1)";

// If all the publications leave out updates and deletes, no key is needed.
bool sends_only_inserts(Connection& publisher) {
  return publisher.holds("coalesce(NOT bool_or(pubupdate OR pubdelete), false) FROM pg_publication");
}

}  // namespace

void keyless_tables(Findings& findings, Connection& publisher, const PublicationScope& scope, Severity unchangeable) {
  findings.examine("keyless tables", [&] {
    std::map<std::string, const PublishedTable*> by_oid;
    Strings oids;
    for (const PublishedTable& table : scope.tables) by_oid[oids.emplace_back(table.oid)] = &table;
    ComparableTypes types(publisher);
    const std::string cure = "Give it a primary key, or a unique index as its REPLICA IDENTITY.";
    if (!is_babelfish(publisher) && (unchangeable == Severity::error || !sends_only_inserts(publisher)))
      for (const std::string& oid : publisher.column(kTablesWithGeneratedKey, {array_of(oids)}))
        findings.add(Severity::error,
                     {.text = "the key of table " + by_oid.at(oid)->name +
                              " has a generated column, so UPDATE and DELETE of it cannot be replicated",
                      .hint = "Make a unique index on other NOT NULL columns its REPLICA IDENTITY, or fill the column "
                              "from a trigger after ALTER COLUMN ... DROP EXPRESSION.",
                      .detail = "The values of generated columns are not sent."});
    for (const ResultRow& row : publisher.query(kKeylessTables, {array_of(oids)})) {
      const PublishedTable& table = *by_oid.at(row[0]);
      const std::string obstacle = row[1] == "n"   ? "Its REPLICA IDENTITY is NOTHING."
                                   : row[1] == "i" ? "The index of its REPLICA IDENTITY is gone."
                                                   : obstacle_to_full_identity(publisher, table, types);
      if (!obstacle.empty() && row[3] == "t") continue;  // ddlrepl.publish makes that index the replica identity.
      if (!obstacle.empty()) {
        findings.add(
            unchangeable,
            {.text = "table " + table.name + " has no key, so UPDATE and DELETE of it fail while it is published",
             .hint = cure + (unchangeable == Severity::error
                                 ? "  If it only ever gets inserts, create the publication yourself."
                                 : ""),
             .detail = obstacle});
      } else {
        findings.advise(
            row[2].empty() || std::stoll(row[2]) < kSlowTableBytes,
            "table " + table.name +
                " has no key, so replicating UPDATE and DELETE is slow: the subscriber may scan it for each row",
            cure);
      }
    }
  });
}

void unreplicated_objects(Findings& findings, Connection& publisher, const PublicationScope& scope) {
  findings.examine("unlogged tables", [&] {
    for (const std::string& table : unlogged_tables(publisher)) {
      if (!scope.everything && !scope.relations.contains(table)) continue;
      findings.add(
          Severity::warning,
          {.text = "the rows of unlogged table " + table + " are not replicated",
           .hint = "ddlrepl switchover copies them.  To have them follow, run ALTER TABLE " + table + " SET LOGGED."});
    }
  });
  findings.examine("large objects", [&] {
    const long long count = std::stoll(publisher.value("SELECT count(*) FROM pg_largeobject_metadata"));
    findings.advise(count == 0, "large objects are not replicated, and the database has " + std::to_string(count),
                    "ddlrepl switchover copies them.  To have them follow, store them in bytea columns.");
  });
  findings.examine("user mappings", [&] {
    const Strings mappings =
        publisher.column("SELECT format('%I on %I', usename, srvname) FROM pg_user_mappings ORDER BY 1");
    findings.advise(
        mappings.empty(), "user mappings are not replicated: " + some_of(mappings),
        "ddlrepl switchover copies them.  To use foreign tables on the subscriber before that, create them there.");
  });
}

Strings roles_without_library(Connection& server) {
  return server.column(kRolesWithSetting +
                       R"(setrole <> 0 AND entry ~ '^session_preload_libraries=' AND entry !~ '\mddlrepl\M')");
}

void uncaptured_sessions(Findings& findings, Connection& publisher) {
  findings.examine("sessions", [&] {
    for (const std::string& who : publisher.column(kRolesWithSetting + R"(entry ~* '^ddlrepl\.capture=(of|f|n|0)')")) {
      findings.add(Severity::warning, {.text = "the DDL of " + who + " is not captured, because ddlrepl.capture is off",
                                       .hint = "Reset it with ALTER ROLE or ALTER DATABASE."});
    }
    const Strings prepared = publisher.column(
        "SELECT quote_literal(gid) FROM pg_prepared_xacts WHERE database = current_database() AND prepared < now() - "
        "interval '1 s' ORDER BY 1");
    findings.advise(prepared.empty(), "clone and switchover wait for prepared transactions: " + some_of(prepared),
                    "End them with COMMIT PREPARED or ROLLBACK PREPARED.");
    if (publisher.setting("is_superuser") != "on" || preloads_ddlrepl(publisher)) return;

    for (const std::string& who : roles_without_library(publisher)) {
      findings.add(Severity::warning, {.text = "sessions of " + who + " do not load ddlrepl, so they cannot be fenced",
                                       .hint = "Add ddlrepl to that role's session_preload_libraries."});
    }
    // Without the extension, no session has loaded the library.
    const bool can_ask = publisher.holds("to_regproc('ddlrepl.sessions_without_library') IS NOT NULL");
    if (!can_ask && has_extension(publisher, "ddlrepl")) return;
    const Strings sessions = publisher.column(
        can_ask ? "SELECT pid FROM pg_stat_activity WHERE application_name <> 'ddlrepl' AND pid = ANY ((SELECT "
                  "ddlrepl.sessions_without_library())::integer[])"
                : "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client "
                  "backend' AND application_name <> 'ddlrepl' AND pid <> pg_backend_pid()");
    if (sessions.empty()) return;
    findings.add(
        Severity::warning,
        {.text = "open sessions have not loaded ddlrepl, so a switchover ends them: process " + some_of(sessions),
         .hint = "To keep them, have them reconnect once the database is published."});
  });
}

}  // namespace ddlrepl::cli::check
