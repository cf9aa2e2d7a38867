#include "cli/follow/checks.hpp"

#include <algorithm>

#include "cli/follow/seat.hpp"
#include "cli/check/servers.hpp"
#include "cli/clone/checks.hpp"
#include "cli/clone/needs.hpp"
#include "cli/clone/programs.hpp"
#include "cli/clone/translation.hpp"
#include "cli/mappings.hpp"

namespace ddlrepl::cli::follow {
namespace {

constexpr int kOldestMajor = 15;  // From then on, a role that is no superuser may set session_replication_role.

// The catalog and OID of each, its owner, and whether creating it takes a superuser.
constexpr const char* kObjects = R"(
  WITH objects (classid, objid, owner, needs_superuser) AS (
    SELECT tableoid, oid, relowner, false FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f') AND relpersistence <> 't'
    UNION ALL SELECT p.tableoid, p.oid, proowner, proleakproof OR (NOT lanpltrusted AND prokind <> 'a') FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    UNION ALL SELECT tableoid, oid, typowner, typtype = 'b' FROM pg_type WHERE typrelid = 0
    UNION ALL SELECT tableoid, oid, nspowner, false FROM pg_namespace WHERE nspname !~ '^pg_'
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_event_trigger
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_foreign_data_wrapper
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_opclass
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_am
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_language
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_cast WHERE castmethod = 'b'
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_ts_parser
    UNION ALL SELECT tableoid, oid, NULL, true FROM pg_ts_template)
  SELECT classid, objid, i.type, i.identity, coalesce(i.schema, CASE i.type WHEN 'schema' THEN i.identity END) AS schema,
         pg_get_userbyid(owner), needs_superuser
  FROM objects o, pg_identify_object(classid, objid, 0) i
  WHERE objid >= 16384 AND coalesce(i.schema, i.identity) !~ '^(ddlrepl$|pg_temp)' AND NOT EXISTS (
    SELECT FROM pg_depend d WHERE (d.classid, d.objid) = (o.classid, o.objid) AND deptype IN ('e', 'i') AND refobjid <> objid)
  ORDER BY 3, 4)";

std::optional<std::set<clone::ObjectId>> objects_of(Connection& publisher, const PublicationScope& scope) {
  return scope.everything ? std::nullopt : std::optional(clone::objects_in(publisher, scope));
}

void check_access(Findings& findings, Connection& subscriber) {
  const std::string role = subscriber.value("SELECT quote_ident(current_user)");
  const std::string database = subscriber.value("SELECT quote_ident(current_database())");
  findings.require(!subscriber.holds("pg_is_in_recovery()"), "the subscriber is a standby", "Name its primary.");
  findings.require(!has_extension(subscriber, "ddlrepl"), "the subscriber has the extension ddlrepl",
                   "Use ddlrepl clone for such a database, or drop the extension there.");
  findings.require(subscriber.holds("pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()"),
                   "role " + role + " does not own the subscriber's database",
                   "Run there: ALTER DATABASE " + database + " OWNER TO " + role + ';');
  if (!findings.require(
          subscriber.major() >= kOldestMajor,
          "ddlrepl follow needs PostgreSQL " + std::to_string(kOldestMajor) + " or later on the subscriber",
          "Use a newer server, or ddlrepl clone as a superuser."))
    return;
  // A service may allow it in a way of its own, so it is tried.
  try {
    subscriber.query("SELECT set_config('session_replication_role', 'replica', true)");
  } catch (const CommandFailure& failure) {
    if (failure.first().sqlstate != "42501") throw;
    findings.add(Severity::error,
                 {.text = "role " + role + " may not set session_replication_role on the subscriber",
                  .hint = "Run there: GRANT SET ON PARAMETER session_replication_role TO " + role + ';'});
  }
}

class CopyChecks {
 public:
  CopyChecks(Findings& findings, const CommandOptions& options, Connection& publisher, Connection& subscriber)
      : findings_(findings),
        options_(options),
        publisher_(publisher),
        subscriber_(subscriber),
        ignored_(options.ignore),
        scope_(options.publications.empty() || !missing_publications(publisher, options.publications).empty()
                   ? read_whole_database(publisher)
                   : read_scope(publisher, options.publications)) {
    mappings_.add_given(subscriber, options);
  }

  void run(bool has_begun) {
    if (!has_begun) findings_.examine("database", [&] { room_for_tables(); });
    if (is_babelfish(publisher_)) {
      findings_.examine("babelfish", [&] { translation(); });
      return;
    }
    findings_.examine("programs", [&] { clone::check_programs(findings_, options_, publisher_, subscriber_); });
    findings_.examine("roles, extensions and tablespaces", [&] {
      needs();
      objects();
      extensions();
    });
    check::same_locale(findings_, publisher_, subscriber_);
  }

 private:
  void translation() {
    if (findings_.require(scope_.is_translated, "the publisher runs Babelfish, and the publication does not translate",
                          "Call ddlrepl.publish with translate => true."))
      clone::check_translated_subscriber(findings_, publisher_, subscriber_);
  }

  void room_for_tables() {
    Strings names;
    for (const PublishedTable& table : scope_.tables) {
      const SqlWords name(table.name);
      names.push_back(quoted_name({mappings_.here(NameMappings::Kind::schema, name.name(0)), name.name(2)}));
    }
    const Strings taken = subscriber_.column(R"(
      SELECT oid FROM unnest($1::text[]) name, to_regclass(name) oid
      WHERE oid IS NOT NULL AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, oid, 'e')))",
                                             {array_of(names)});
    findings_.require(taken.empty(), "the subscriber's database is not empty: it has " + some_of(taken),
                      "Follow into a new database, or give the publisher's schemas other names with --map-schema.");
  }

  void needs() {
    const bool creates_roles =
        subscriber_.holds("rolcreaterole OR rolsuper FROM pg_roles WHERE rolname = current_user");
    for (Problem& problem : clone::unmet_needs(publisher_, subscriber_, objects_of(publisher_, scope_),
                                               creates_roles ? clone::Roles::are_created : clone::Roles::must_exist,
                                               mappings_, &ignored_)) {
      if (problem.text.starts_with("role "))
        problem.hint = "Create it there, give the role in --to CREATEROLE, or name another with --map-role.";
      if (problem.text.starts_with("extension "))
        problem.hint = "Have the service provide it, or leave it out with --ignore.";
      findings_.add(Severity::error, std::move(problem));
    }
  }

  void objects() {
    const auto chosen = objects_of(publisher_, scope_);
    std::set<std::string> owners;
    Strings privileged;
    for (const ResultRow& row : publisher_.query(kObjects)) {
      if ((chosen && !chosen->contains({std::stoul(row[0]), std::stoul(row[1])})) ||
          ignored_.matches(row[2], row[3], row[4], ""))
        continue;
      owners.insert(mappings_.role(row[5]));
      if (row[6] == "t") privileged.push_back(row[2] + ' ' + row[3]);
    }
    const std::string me = subscriber_.value("SELECT quote_ident(current_user)");
    for (const std::string& owner :
         subscriber_.column("SELECT quote_ident(rolname) FROM pg_roles WHERE rolname = ANY ($1) AND NOT " +
                                may_act_as(subscriber_.major()),
                            {array_of({owners.begin(), owners.end()})}))
      findings_.add(Severity::error,
                    {.text = "role " + me + " cannot become role " + owner + ", which owns objects on the publisher",
                     .hint = "Run GRANT " + owner + " TO " + me + " on the subscriber, or use --map-role " + owner +
                             '=' + me + '.'});
    findings_.advise(privileged.empty() || subscriber_.setting("is_superuser") == "on",
                     "PostgreSQL lets only a superuser create " + some_of(privileged),
                     "Unless the service allows it, leave them out with --ignore.");
  }

  void extensions() {
    if (!scope_.everything) return;
    Strings names = publisher_.column("SELECT extname FROM pg_extension WHERE extname <> 'ddlrepl'");
    std::erase_if(names, [&](const std::string& name) { return ignored_.matches("extension", name, "", ""); });
    findings_.require(!core::contains(names, "pg_cron") || ignored_.matches("table", "cron.job", "cron", ""),
                      "pg_cron would run the publisher's jobs on the subscriber too",
                      "Leave them out with --ignore \"schema cron\".");
    const Strings untrusted = subscriber_.column(R"(
      SELECT name FROM pg_available_extensions e JOIN pg_available_extension_versions v USING (name)
      WHERE name = ANY ($1) AND version = default_version AND installed_version IS NULL AND superuser AND NOT trusted
        AND NOT current_setting('is_superuser')::boolean ORDER BY 1)",
                                                 {array_of(names)});
    findings_.advise(untrusted.empty(), "PostgreSQL lets only a superuser create extension " + some_of(untrusted),
                     "Unless the service allows it, have it created beforehand, or leave it out with --ignore.");
  }

  Findings& findings_;
  const CommandOptions& options_;
  Connection& publisher_;
  Connection& subscriber_;
  const diff::IgnorePatterns ignored_;
  const PublicationScope scope_;
  NameMappings mappings_;
};

}  // namespace

bool needs_follower(Connection& subscriber) {
  return !has_extension(subscriber, "ddlrepl") &&
         (subscriber.setting("is_superuser") != "on" || has_followers(subscriber));
}

Strings needed_roles(Connection& publisher, const PublicationScope& scope) {
  Strings roles;
  for (const ResultRow& need : clone::needed_global_objects(publisher, objects_of(publisher, scope)))
    if (need[0] == "role") roles.push_back(need[1]);
  return roles;
}

void check_before_following(Findings& findings, CommandOptions options, const Endpoint& publisher_endpoint,
                            const Endpoint& subscriber_endpoint) {
  Connection publisher = publisher_endpoint.connect();
  Connection subscriber = subscriber_endpoint.connect();
  findings.examine("access", [&] { check_access(findings, subscriber); });
  std::optional<Follower> follower;
  findings.examine("subscriptions", [&] {
    follower = find_follower(publisher, subscriber);
    if (follower || !has_followers(subscriber)) return;
    findings.require(subscriber.holds("count(*) = 0 FROM ddlrepl.followers WHERE name = $1", {options.subscription}),
                     "follower " + in_quotes(options.subscription) + " feeds the subscriber from another publisher",
                     "Choose another name with --subscription.");
  });
  if (follower && follower->phase != "copying") return;
  findings.examine("settings", [&] {
    findings.require(!has_extension(publisher, "ddlrepl") || has_ddlrepl_table(publisher, "slots"),
                     "extension \"ddlrepl\" on the publisher is too old for this command",
                     "Run ALTER EXTENSION ddlrepl UPDATE there.");
  });
  options.subscription = follower ? follower->name : name_for_follower(subscriber, options);
  // The slot of an attempt that was cut short is dropped by the next, and is no obstacle.
  if (!follower || follower->position == 0) clone::check_publisher(findings, options, publisher);
  findings.examine("mappings", [&] { CopyChecks(findings, options, publisher, subscriber).run(follower.has_value()); });
}

}  // namespace ddlrepl::cli::follow
