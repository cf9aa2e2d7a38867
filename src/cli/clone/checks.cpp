#include "cli/clone/checks.hpp"

#include <cstdlib>

#include "cli/clone/archive.hpp"
#include "cli/clone/needs.hpp"
#include "cli/clone/process.hpp"
#include "cli/clone/slot.hpp"
#include "cli/clone/subscription.hpp"

namespace ddlrepl::cli::clone {
namespace {

// "a, b, c and 4 more"
std::string some_of(const Strings& names) {
  constexpr std::size_t kShown = 3;
  if (names.size() <= kShown) return core::join(names, ", ");
  return core::join(Strings(names.begin(), names.begin() + kShown), ", ") + " and " +
         std::to_string(names.size() - kShown) + " more";
}

class Checks {
 public:
  Checks(const CommandOptions& options, const Endpoint& publisher, Connection& subscriber)
      : options_(options), endpoint_(publisher), publisher_(publisher.connect()), subscriber_(subscriber) {}

  std::vector<Problem> run() {
    for (const auto part :
         {&Checks::replication, &Checks::access, &Checks::publications, &Checks::programs, &Checks::workers,
          &Checks::emptiness, &Checks::babelfish, &Checks::connection_to_publisher, &Checks::contents}) {
      run_part(part);
    }
    return problems_;
  }

 private:
  // The catalog functions raise an internal error on an object that is dropped while they run.
  void run_part(void (Checks::*part)()) {
    const std::size_t before = problems_.size();
    for (int attempt = 1;; attempt++) {
      try {
        return (this->*part)();
      } catch (const CommandFailure& failure) {
        if (attempt == 20 || !core::contains({"XX000", "42P01", "3F000"}, failure.first().sqlstate)) {
          return problems_.push_back(failure.first());
        }
        problems_.resize(before);
      }
    }
  }

  bool require(bool condition, const std::string& text, const std::string& hint) {
    if (!condition) problems_.push_back({.text = text, .hint = hint});
    return condition;
  }

  void replication() {
    const std::string level = publisher_.value("SHOW wal_level");
    require(level == "logical", "wal_level is " + in_quotes(level) + " on the publisher",
            "Set it to \"logical\" and restart the server.");
    require(!publisher_.holds("pg_is_in_recovery()"), "the publisher is a standby", "Clone from its primary.");
    require(free_slots(publisher_) > 0, "the publisher has no free replication slot",
            "Drop one that is unused, or raise max_replication_slots.");
    require(publisher_.holds("count(*) < current_setting('max_wal_senders')::int FROM pg_stat_replication"),
            "the publisher has no free WAL sender", "Raise max_wal_senders.");
    const std::string slot = slot_name_for(options_.subscription);
    require(publisher_.holds("count(*) = 0 FROM pg_replication_slots WHERE slot_name = $1", {slot}),
            "replication slot " + in_quotes(slot) + " already exists on the publisher",
            "Choose another name with --subscription.  If nothing uses the slot, drop it with "
            "pg_drop_replication_slot().");
  }

  void access() {
    const std::string role = "role " + in_quotes(publisher_.value("SELECT current_user"));
    require(publisher_.holds("rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user"),
            role + " may not replicate from the publisher", "Give it the REPLICATION attribute.");
    const Strings unreadable = publisher_.column(R"(
      SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't'
        AND (nspname <> 'ddlrepl' OR relname = 'ddl_events')
        AND NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')) ORDER BY 1)");
    require(unreadable.empty(), role + " may not read " + some_of(unreadable) + " on the publisher",
            "Grant it pg_read_all_data.");
    require(is_superuser(),
            "role " + in_quotes(subscriber_.value("SELECT current_user")) + " is not a superuser on the subscriber",
            "Name a superuser in --to.  The clone creates extensions, and objects of every owner.");
  }

  void publications() {
    const Strings missing = missing_publications(publisher_, options_.publications);
    const bool installed =
        require(has_extension(publisher_, "ddlrepl"), "extension \"ddlrepl\" is missing on the publisher",
                "Run CREATE EXTENSION ddlrepl there, and then ddlrepl.publish().");
    for (const std::string& name : options_.publications) {
      const std::string publication = "publication " + in_quotes(name);
      if (!require(!core::contains(missing, name), publication + " does not exist on the publisher",
                   "Create it, and call ddlrepl.publish().") ||
          !installed) {
        continue;
      }
      require(publisher_.holds("count(*) > 0 FROM ddlrepl.publications WHERE publication = $1", {name}),
              publication + " does not carry DDL",
              "Run there: SELECT ddlrepl.publish(" + publisher_.literal(name) + ");");
      if (!publisher_.holds("has_table_privilege('ddlrepl.status', 'SELECT')")) continue;
      for (const ResultRow& row :
           publisher_.query("SELECT error, hint FROM ddlrepl.status WHERE kind = 'publication' AND "
                            "name = $1 AND state = 'misconfigured'",
                            {name})) {
        problems_.push_back({.text = publication + " is misconfigured", .hint = row[1], .detail = row[0]});
      }
    }
  }

  void programs() {
    const std::string hint = "Name a folder with the programs of the subscriber's version with --bindir.";
    for (const char* name : {"pg_dump", "pg_restore"}) {
      const std::string program = find_program(options_.bindir, name);
      const std::string version = run_program({program, "--version"});
      const int major = static_cast<int>(
          std::strtol(version.c_str() + std::min(version.find_first_of("0123456789"), version.size()), nullptr, 10));
      const std::string subject = program + " is version " + std::to_string(major);
      require(major >= publisher_.major(),
              subject + ", which is too old for the publisher's " + std::to_string(publisher_.major()),
              "Name a folder with newer programs with --bindir.");
      // From 17 on, pg_restore sets transaction_timeout, which older servers reject.
      require(major < 17 || subscriber_.major() >= 17,
              subject + ", which cannot restore to the subscriber's " + std::to_string(subscriber_.major()),
              publisher_.major() < 17 ? hint : "Create the schema by hand, and use CREATE SUBSCRIPTION.");
    }
  }

  void workers() {
    require(!subscriber_.holds("pg_is_in_recovery()"), "the subscriber is a standby", "Clone to its primary.");
    require(subscriber_.holds("count(*) > 0 FROM pg_available_extensions WHERE name = 'ddlrepl'"),
            "ddlrepl is not installed on the subscriber's machine", "Install it there.");
    const auto require_room = [&](const std::string& setting) {
      require(subscriber_.holds("count(*) < current_setting($1)::int FROM pg_subscription WHERE subenabled", {setting}),
              setting + " leaves no room for another subscription on the subscriber",
              "Raise it and restart the server.");
    };
    require_room("max_logical_replication_workers");
    require_room(subscriber_.major() >= 18 ? "max_active_replication_origins" : "max_replication_slots");
  }

  void emptiness() {
    // Babelfish makes views, routines and schemas that belong to no extension.
    const std::string query = is_babelfish(subscriber_) ? R"(
      SELECT 'T-SQL database ' || name::text COLLATE "C" FROM sys.babelfish_sysdatabases WHERE dbid > 4
      UNION ALL SELECT pg_describe_object(tableoid, oid, 0) FROM pg_class c
      WHERE oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e')))"
                                                        : R"(
      SELECT pg_describe_object(classid, objid, 0) FROM (
        SELECT classid, objid FROM pg_depend JOIN pg_namespace n ON (refclassid, refobjid) = (n.tableoid, n.oid)
        WHERE nspname !~ '^(pg_|ddlrepl$)' AND classid <> 'pg_extension'::regclass
        UNION SELECT tableoid, oid FROM pg_namespace WHERE nspname !~ '^(pg_|ddlrepl$|public$)'
        UNION SELECT tableoid, oid FROM pg_event_trigger
        UNION SELECT tableoid, oid FROM pg_foreign_server) o
      WHERE objid >= 16384
        AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, deptype) = (o.classid, o.objid, 'e'))
      ORDER BY 1)";
    const Strings found = subscriber_.column(query);
    require(found.empty(), "the subscriber's database is not empty: it has " + some_of(found),
            "Clone into a new database.");
    require(subscriber_.holds("count(*) = 0 FROM pg_subscription JOIN pg_database d ON d.oid = subdbid "
                              "WHERE datname = current_database() AND subname = $1",
                              {options_.subscription}),
            "subscription " + in_quotes(options_.subscription) + " already exists on the subscriber",
            "Drop it, or choose another name with --subscription.");
  }

  void babelfish() {
    if (!is_babelfish(publisher_)) return;
    const std::string pg_dump = find_program(options_.bindir, "pg_dump");
    require(run_program({pg_dump, "--help"}).find("--bbf-") != std::string::npos, pg_dump + " does not know Babelfish",
            "Name Babelfish's own programs with --bindir.");
    require(publisher_.setting("is_superuser") == "on", "copying Babelfish's logins takes a superuser on the publisher",
            "Name one in --from.");
    if (!require(is_babelfish(subscriber_), "the publisher runs Babelfish and the subscriber does not",
                 "Initialize Babelfish in the subscriber's database, and name that database in --to.")) {
      return;
    }

    for (const char* name : {"server_version_num", "babelfishpg_tsql.migration_mode"}) {
      const std::string there = publisher_.value("SELECT current_setting($1)", {name});
      const std::string here = subscriber_.value("SELECT current_setting($1)", {name});
      require(there == here,
              std::string(name) + " is " + there + " on the publisher and " + here + " on the subscriber",
              "Babelfish restores only to a server that is alike in this.");
    }
    require(!is_superuser() || subscriber_.holds("current_setting('shared_preload_libraries') ~ '\\mddlrepl\\M'"),
            "ddlrepl is not in shared_preload_libraries on the subscriber", "Add it and restart the server.");
    const Strings taken = subscriber_.column(R"(
      SELECT rolname FROM pg_roles WHERE rolname = ANY ($1)
        AND rolname !~ '^(sysadmin|bbf_role_admin|(master|msdb|tempdb)_(dbo|guest|db_owner))$' ORDER BY 1)",
                                             {array_of(babelfish_roles(publisher_))});
    require(taken.empty(), "the subscriber already has roles that the clone creates: " + some_of(taken),
            "Clone into a newly initialized Babelfish server.");
  }

  void connection_to_publisher() {
    if (!is_superuser() || subscriber_.holds("pg_is_in_recovery()") ||
        publisher_.holds("current_setting('max_wal_senders') = '0'"))
      return;
    if (const auto refusal = try_connection(subscriber_, subscription_connection(options_, endpoint_))) {
      problems_.push_back({.text = "the subscriber's server cannot connect to the publisher",
                           .hint = "Give a connection string that works from there with --connection.",
                           .detail = *refusal});
    }
  }

  void contents() {
    std::optional<std::set<ObjectId>> objects;
    if (missing_publications(publisher_, options_.publications).empty()) {
      const PublicationScope scope = read_scope(publisher_, options_.publications);
      if (!scope.everything) objects = objects_in(publisher_, scope);
      require(scope.everything || !is_babelfish(publisher_), "a part of a Babelfish database cannot be cloned",
              "Use a publication FOR ALL TABLES.");
      tables(scope);
    }
    for (Problem& problem : unmet_needs(publisher_, subscriber_, objects)) problems_.push_back(std::move(problem));
  }

  void tables(const PublicationScope& scope) {
    Strings oids;
    for (const PublishedTable& table : scope.tables) {
      oids.push_back(table.oid);
      if (table.left_out.empty()) continue;
      const Strings required = publisher_.column(R"(
        SELECT quote_ident(attname) FROM pg_attribute
        WHERE attrelid = $1 AND attname = ANY ($2) AND attnotnull AND NOT atthasdef AND attidentity = '')",
                                                 {table.oid, array_of(table.left_out)});
      require(required.empty(),
              "the column list of " + table.name + " leaves out " + some_of(required) + ", which may not be null",
              "Publish the column, or give it a default.");
    }
    const Strings guarded = publisher_.column(
        "SELECT oid::regclass FROM unnest($1::oid[]) oid WHERE row_security_active(oid)", {array_of(oids)});
    require(guarded.empty(), "row-level security would hide rows of " + some_of(guarded),
            "Give the role in --from the BYPASSRLS attribute.");
  }

  bool is_superuser() const { return subscriber_.setting("is_superuser") == "on"; }

  const CommandOptions& options_;
  const Endpoint& endpoint_;
  Connection publisher_;
  Connection& subscriber_;
  std::vector<Problem> problems_;
};

}  // namespace

void check(const CommandOptions& options, const Endpoint& publisher, Connection& subscriber) {
  std::vector<Problem> problems = Checks(options, publisher, subscriber).run();
  if (!problems.empty()) throw CommandFailure(std::move(problems));
}

}  // namespace ddlrepl::cli::clone
