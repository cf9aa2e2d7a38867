#include "cli/clone/checks.hpp"

#include <algorithm>

#include "cli/check/consumers.hpp"
#include "cli/check/database.hpp"
#include "cli/check/servers.hpp"
#include "cli/check/settings.hpp"
#include "cli/clone/archive.hpp"
#include "cli/clone/create.hpp"
#include "cli/clone/needs.hpp"
#include "cli/clone/partial.hpp"
#include "cli/clone/process.hpp"
#include "cli/clone/programs.hpp"
#include "cli/clone/rehearsal.hpp"
#include "cli/clone/slot.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/clone/translation.hpp"
#include "cli/clone/unfinished.hpp"
#include "cli/partial_scope.hpp"
#include "cli/unreplicated/role_managers.hpp"
#include "cli/unreliable_columns.hpp"

namespace ddlrepl::cli::clone {
namespace {

// A publication that does not exist yet is taken to be FOR ALL TABLES, as --create makes it.
PublicationScope intended_scope(Connection& publisher, const CommandOptions& options) {
  const bool exists = !options.publications.empty() && missing_publications(publisher, options.publications).empty();
  return exists ? read_scope(publisher, options.publications) : read_whole_database(publisher);
}

void check_access(Findings& findings, const CommandOptions& options, Connection& publisher) {
  const std::string role = "role " + in_quotes(publisher.value("SELECT current_user"));
  findings.require(publisher.holds("rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user"),
                   role + " may not replicate from the publisher", "Give it the REPLICATION attribute.");
  findings.require(!options.create || publisher.setting("is_superuser") == "on",
                   role + " is not a superuser on the publisher",
                   "Name one in --from.  --create reads the roles' passwords, and may have to publish.");
  if (const PublicationScope scope = intended_scope(publisher, options); !scope.everything)
    return check_reading_of_part(findings, publisher, scope);
  const Strings unreadable = publisher.column(R"(
      SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't'
        AND (nspname <> 'ddlrepl' OR relname = 'ddl_events')
        AND NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')) ORDER BY 1)");
  findings.require(unreadable.empty(), role + " may not read " + some_of(unreadable) + " on the publisher",
                   "Grant it pg_read_all_data.");
}

void check_tables(Findings& findings, Connection& publisher, const PublicationScope& scope) {
  Strings oids;
  for (const PublishedTable& table : scope.tables) oids.push_back(table.oid);
  const Strings guarded = publisher.column(
      "SELECT oid::regclass FROM unnest($1::oid[]) oid WHERE row_security_active(oid)", {array_of(oids)});
  findings.require(guarded.empty(), "row-level security would hide rows of " + some_of(guarded),
                   "Give the role in --from the BYPASSRLS attribute.");
}

class SubscriberChecks {
 public:
  SubscriberChecks(Findings& findings, const CommandOptions& options, const Endpoint& publisher,
                   const Endpoint& subscriber)
      : findings_(findings),
        options_(options),
        endpoint_(publisher),
        publisher_(publisher.connect()),
        subscriber_(subscriber.connect()),
        database_(subscriber.database()),
        database_exists_(subscriber.database_exists()) {}

  void run() {
    check::can_subscribe(findings_, subscriber_);
    findings_.examine("access", [&] {
      findings_.require(
          is_superuser(),
          "role " + in_quotes(subscriber_.value("SELECT current_user")) + " is not a superuser on the subscriber",
          "Name a superuser in --to.  The clone creates extensions, and objects of every owner.");
    });
    const bool is_translated = translates(publisher_, options_.publications);
    if (!is_translated)
      findings_.examine("programs", [&] { check_programs(findings_, options_, publisher_, subscriber_); });
    findings_.examine("mappings", [&] { read_mappings(); });
    findings_.examine("database", [&] { database_exists_ ? emptiness() : missing_database(); });
    findings_.examine("babelfish", [&] {
      is_translated ? check_translated_subscriber(findings_, publisher_, subscriber_) : babelfish();
    });
    findings_.examine("connection", [&] { connection_to_publisher(); });
    if (options_.create && !options_.writable) findings_.examine("sessions", [&] { can_be_fenced(is_translated); });
    if (options_.create && !options_.writable) check::standbys_have_library(findings_, subscriber_, options_);
    if (database_exists_) check::plain_subscribers_go_on(findings_, subscriber_, {});
    if (is_translated) return;  // It has collations of its own, and takes no roles, extensions or tablespaces.
    findings_.examine("owners", [&] { owners_can_store_rows(); });
    findings_.examine("indexes", [&] { workers_can_find_rows(); });
    findings_.examine("roles, extensions and tablespaces", [&] { needs(); });
    check::same_locale(findings_, publisher_, subscriber_, database_exists_);
  }

 private:
  void emptiness() {
    if (holds_unfinished_clone(subscriber_)) return;
    findings_.require(subscriber_.holds("count(*) = 0 FROM pg_subscription JOIN pg_database d ON d.oid = subdbid "
                                        "WHERE datname = current_database() AND subname = $1",
                                        {options_.subscription}),
                      "subscription " + in_quotes(options_.subscription) + " already exists on the subscriber",
                      "Drop it, or choose another name with --subscription.");
    if (const PublicationScope scope = intended_scope(publisher_, options_); !scope.everything)
      return check_room_for_part(findings_, publisher_, subscriber_, scope);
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
        UNION SELECT tableoid, oid FROM pg_namespace
        WHERE nspname !~ '^(pg_|ddlrepl$|public$)' AND oid NOT IN (SELECT extnamespace FROM pg_extension)
        UNION SELECT tableoid, oid FROM pg_event_trigger
        UNION SELECT tableoid, oid FROM pg_foreign_server) o
      WHERE objid >= 16384
        AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, deptype) = (o.classid, o.objid, 'e'))
      ORDER BY 1)";
    const Strings found = subscriber_.column(query);
    const std::string anew =
        is_babelfish(subscriber_) ? "Clone into a newly initialized Babelfish server." : "Clone into a new database.";
    findings_.require(found.empty(), "the subscriber's database is not empty: it has " + some_of(found),
                      !is_babelfish(publisher_) ? "Clone into a new database."
                                                : "An interrupted clone from Babelfish cannot be resumed.  " + anew);
  }

  void babelfish() {
    if (!is_babelfish(publisher_)) return;
    const std::string pg_dump = find_program(options_.bindir, "pg_dump");
    findings_.require(run_program({pg_dump, "--help"}).find("--bbf-") != std::string::npos,
                      pg_dump + " does not know Babelfish", "Name Babelfish's own programs with --bindir.");
    findings_.require(publisher_.setting("is_superuser") == "on",
                      "copying Babelfish's logins takes a superuser on the publisher", "Name one in --from.");
    if (!findings_.require(is_babelfish(subscriber_), "the publisher runs Babelfish and the subscriber does not",
                           "Initialize Babelfish in the subscriber's database, and name that database in --to.  For "
                           "stock PostgreSQL, call ddlrepl.publish with translate => true.")) {
      return;
    }

    for (const char* name : {"server_version_num", "babelfishpg_tsql.migration_mode"}) {
      const std::string there = publisher_.value("SELECT current_setting($1)", {name});
      const std::string here = subscriber_.value("SELECT current_setting($1)", {name});
      findings_.require(there == here,
                        std::string(name) + " is " + there + " on the publisher and " + here + " on the subscriber",
                        "Babelfish restores only to a server that is alike in this.");
    }
    findings_.require(!is_superuser() || check::preloads_ddlrepl(subscriber_),
                      "ddlrepl is not in shared_preload_libraries on the subscriber", "Add it and restart the server.");
    const Strings taken = subscriber_.column(R"(
      SELECT rolname FROM pg_roles WHERE rolname = ANY ($1)
        AND rolname !~ '^(sysadmin|bbf_role_admin|(master|msdb|tempdb)_(dbo|guest|db_owner))$' ORDER BY 1)",
                                             {array_of(babelfish_roles(publisher_))});
    findings_.require(taken.empty(), "the subscriber already has roles that the clone creates: " + some_of(taken),
                      "Clone into a newly initialized Babelfish server.");
  }

  void connection_to_publisher() {
    if (!intended_scope(publisher_, options_).everything) check_stored_login(findings_, options_, endpoint_);
    if (!is_superuser() || subscriber_.holds("pg_is_in_recovery()") ||
        publisher_.holds("current_setting('max_wal_senders') = '0'"))
      return;
    if (const auto refusal = try_connection(subscriber_, subscription_connection(options_, endpoint_))) {
      findings_.add(Severity::error, {.text = "the subscriber's server cannot connect to the publisher",
                                      .hint = "Give a connection string that works from there with --connection.",
                                      .detail = *refusal});
    }
  }

  void can_be_fenced(bool is_translated) {
    if (!is_superuser() || check::preloads_ddlrepl(subscriber_)) return;
    Strings roles = check::roles_without_library(subscriber_);
    if (!is_translated) core::add_all(roles, check::roles_without_library(publisher_));
    findings_.require(roles.empty(),
                      "the copy could not be fenced, because sessions of " + some_of(roles) + " would not load ddlrepl",
                      "Add ddlrepl to that role's session_preload_libraries, or use --writable.");
  }

  // From 16 on, a worker stores rows as the table's owner, and only one that has the library can do otherwise.
  void owners_can_store_rows() {
    if (subscriber_.major() < 16 || !is_superuser() || check::preloads_ddlrepl(subscriber_)) return;
    const Strings tables = publisher_.column(R"(
      SELECT DISTINCT name FROM unnest($1::text[]) name JOIN pg_class root ON format('%s.%I', relnamespace::regnamespace, relname) = name
        JOIN pg_roles owner ON owner.oid = relowner,
        LATERAL (SELECT root.oid UNION SELECT relid FROM pg_partition_tree(root.oid)) tree JOIN pg_class member USING (oid)
      WHERE (member.relrowsecurity AND NOT (rolsuper OR rolbypassrls)
             AND (member.relforcerowsecurity OR NOT pg_has_role(owner.oid, member.relowner, 'USAGE')))
        OR NOT true = ALL (SELECT has_table_privilege(owner.oid, member.oid, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[])))
      ORDER BY 1)",
                                             {array_of(intended_scope(publisher_, options_).published)});
    findings_.advise(
        tables.empty(),
        "the subscription would stop at the rows of " + some_of(tables) +
            ", which row security or a partition's privileges keep the table's owner from writing",
        "Add ddlrepl to shared_preload_libraries on the subscriber, or give the subscription run_as_owner = true.");
  }

  // From 16 on, a worker searches a table without a key through an index, and needs the library for some.
  void workers_can_find_rows() {
    if (subscriber_.major() < 16 || !is_superuser() || check::preloads_ddlrepl(subscriber_)) return;
    const Strings indexes = publisher_.column(
        R"(
      SELECT DISTINCT indexrelid::regclass::text FROM pg_class t JOIN pg_index i ON indrelid = t.oid
        JOIN pg_class index ON index.oid = indexrelid JOIN pg_am ON pg_am.oid = index.relam
        JOIN pg_attribute first ON (first.attrelid, first.attnum) = (t.oid, indkey[0])
        JOIN pg_attribute other ON other.attrelid = t.oid AND other.attnum = ANY (indkey[0:indnkeyatts - 1])
      WHERE t.relkind = 'r' AND indpred IS NULL AND first.attgenerated = ''
        AND (other.attgenerated <> '' OR $2 AND amname = 'hash' AND NOT first.attnotnull)
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND (indisprimary OR indisreplident) AND indimmediate)
        AND EXISTS (SELECT FROM pg_class WHERE oid IN (t.oid, pg_partition_root(t.oid))
                    AND format('%s.%I', relnamespace::regnamespace, relname) = ANY ($1))
      ORDER BY 1)",
        {array_of(intended_scope(publisher_, options_).published), subscriber_.major() >= 17 ? "true" : "false"});
    findings_.advise(
        indexes.empty(),
        "the subscription may stop, because " + some_of(indexes) + " would hide rows of a table without a key from it",
        "Add ddlrepl to shared_preload_libraries on the subscriber, or give the table a primary key.");
  }

  void read_mappings() {
    if (database_exists_) mappings_.add_stored(subscriber_);
    mappings_.add_given(subscriber_, options_);
  }

  void missing_database() {
    findings_.require(options_.create, "database " + in_quotes(database_) + " does not exist on the subscriber",
                      "Create it, or let clone --create do that.");
    for (Problem& problem : obstacles_to_database(publisher_, subscriber_, mappings_))
      findings_.add(Severity::error, std::move(problem));
  }

  void places_of_extensions(const std::optional<std::set<ObjectId>>& objects) {
    const std::string places = "SELECT extname, extnamespace::regnamespace, oid FROM pg_extension";
    const std::vector<ResultRow> present = subscriber_.query(places);
    for (const ResultRow& there : publisher_.query(places))
      for (const ResultRow& here : present)
        findings_.require(here[0] != there[0] || here[1] == there[1] ||
                              (objects && !objects->contains({kExtensionCatalog, std::stoul(there[2])})),
                          "extension " + in_quotes(here[0]) + " is in schema " + here[1] +
                              " on the subscriber, but in " + there[1] + " on the publisher",
                          "Drop it on the subscriber.  The clone creates it.");
  }

  void needs() {
    const PublicationScope scope = intended_scope(publisher_, options_);
    const auto objects = scope.everything ? std::nullopt : std::optional(objects_in(publisher_, scope));
    if (database_exists_) places_of_extensions(objects);
    for (Problem& problem : unmet_needs(publisher_, subscriber_, objects,
                                        options_.create ? Roles::are_created : Roles::must_exist, mappings_))
      findings_.add(Severity::error, std::move(problem));
  }

  bool is_superuser() const { return subscriber_.setting("is_superuser") == "on"; }

  Findings& findings_;
  const CommandOptions& options_;
  const Endpoint& endpoint_;
  Connection publisher_;
  Connection subscriber_;  // to another database of the server, while its own does not exist
  std::string database_;
  bool database_exists_;
  NameMappings mappings_;
};

}  // namespace

void check_publisher(Findings& findings, const CommandOptions& options, Connection& publisher) {
  check::can_publish(findings, publisher);
  findings.examine("slots", [&] {
    const std::string slot = slot_name_for(options.subscription);
    findings.require(
        !options.has_to || publisher.holds("count(*) = 0 FROM pg_replication_slots WHERE slot_name = $1", {slot}),
        "replication slot " + in_quotes(slot) + " already exists on the publisher",
        "Choose another name with --subscription.  If nothing uses the slot, drop it with "
        "pg_drop_replication_slot().");
  });
  findings.examine("access", [&] { check_access(findings, options, publisher); });
  Strings must_exist = options.publications;
  for (const std::string& name : missing_publications(publisher, options.publications)) {
    if (options.create) std::erase(must_exist, name);
  }
  check::publications_carry_ddl(findings, publisher, must_exist);
  if (options.create) check::standbys_have_library(findings, publisher, options);
  findings.examine("tables", [&] {
    const PublicationScope scope = intended_scope(publisher, options);
    findings.require(!options.has_to || scope.everything || !is_babelfish(publisher),
                     "a part of a Babelfish database cannot be cloned", "Use a publication FOR ALL TABLES.");
    check_tables(findings, publisher, scope);
  });
}

void check_subscriber(Findings& findings, const CommandOptions& options, const Endpoint& publisher,
                      const Endpoint& subscriber) {
  SubscriberChecks(findings, options, publisher, subscriber).run();
  check::same_server_settings(findings, publisher, subscriber);
  findings.examine("money", [&] {
    Connection source = publisher.connect();
    if (!translates(source, options.publications))
      check::amounts_are_read_alike(findings, source, subscriber, intended_scope(source, options).tables,
                                    options.create);
  });
  findings.examine("generated columns", [&] {
    Connection source = publisher.connect();
    for (Problem& problem : find_unreliable_columns(source, intended_scope(source, options).tables,
                                                    subscriber.connect().major(), diff::IgnorePatterns(options.ignore)))
      findings.add(Severity::error, std::move(problem));
  });
  findings.examine("versions", [&] {
    Connection source = publisher.connect();
    Connection target = subscriber.connect();
    if (source.major() == target.major() || is_babelfish(source)) return;
    // An error that has been found, such as a missing extension, would only come up again as many.
    if (std::ranges::count(findings.all(), Severity::error, &Finding::severity) == 0)
      rehearse(findings, options, publisher, subscriber, intended_scope(source, options));
    for (Problem& problem : lost_role_management(source, target)) findings.add(Severity::warning, std::move(problem));
  });
}

void check_what_will_not_follow(Findings& findings, const CommandOptions& options, Connection& publisher) {
  PublicationScope scope;
  findings.examine("tables", [&] {
    scope = intended_scope(publisher, options);
    const Strings left_behind = tables_without_rows(publisher, scope);
    findings.advise(left_behind.empty(), "no rows are sent of " + some_of(left_behind) + ", although in scope",
                    "Add each to the publication, or move it to another schema.");
  });
  // clone --create must not be what makes the application's statements fail.
  const bool would_publish = options.create && (options.publications.empty() ||
                                                !missing_publications(publisher, options.publications).empty());
  check::keyless_tables(findings, publisher, scope, would_publish ? Severity::error : Severity::warning);
  check::unreplicated_objects(findings, publisher, scope);
  check::uncaptured_sessions(findings, publisher);
  check::plain_subscribers_go_on(findings, publisher, options.publications);
}

}  // namespace ddlrepl::cli::clone
