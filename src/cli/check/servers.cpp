#include "cli/check/servers.hpp"

#include "cli/locale.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::check {
namespace {

void is_primary_with_ddlrepl(Findings& findings, Connection& server) {
  findings.require(!server.holds("pg_is_in_recovery()"), "the " + server.side() + " is a standby", "Name its primary.");
  findings.require(server.holds("count(*) > 0 FROM pg_available_extensions WHERE name = 'ddlrepl'"),
                   "ddlrepl is not installed on the " + server.side() + "'s machine", "Install it there.");
}

// `taken` is an expression for how much of what the setting allows is in use.
void require_room(Findings& findings, Connection& server, const std::string& setting, const std::string& taken,
                  std::size_t subscriptions) {
  const long long needed = std::stoll(server.value("SELECT " + taken)) + static_cast<long long>(subscriptions);
  const std::string present = server.value("SELECT current_setting($1)", {setting});
  findings.require(std::stoll(present) >= needed,
                   counted(subscriptions, "more subscription") + " would need " + setting + " = " +
                       std::to_string(needed) + " on the " + server.side() + ", where it is " + present,
                   "Raise it and restart the server.");
}

// With how many of each are taken besides those of subscriptions. The launcher of the workers is itself a worker
// process.
std::map<std::string, std::string> limits_on_workers(const Connection& server) {
  return {{"max_logical_replication_workers", "0"},
          {"max_worker_processes", "1"},
          {server.major() >= 18 ? "max_active_replication_origins" : "max_replication_slots", "0"}};
}

}  // namespace

void has_senders_for(Findings& findings, Connection& server, std::size_t subscriptions) {
  findings.examine("slots", [&] {
    require_room(findings, server, "max_replication_slots", "count(*) FROM pg_replication_slots", subscriptions);
    require_room(findings, server, "max_wal_senders", "count(*) FROM pg_stat_replication", subscriptions);
  });
}

void has_workers_for(Findings& findings, Connection& server, std::size_t subscriptions) {
  findings.examine("workers", [&] {
    for (const auto& [setting, taken] : limits_on_workers(server))
      require_room(findings, server, setting, "count(*) + " + taken + " FROM pg_subscription WHERE subenabled",
                   subscriptions);
  });
}

void can_publish(Findings& findings, Connection& server) {
  findings.examine("settings", [&] {
    const std::string level = server.value("SHOW wal_level");
    findings.require(level == "logical", "wal_level is " + in_quotes(level) + " on the " + server.side(),
                     "Set it to \"logical\" and restart the server.");
    is_primary_with_ddlrepl(findings, server);
  });
  findings.examine("slots", [&] {
    findings.require(server.holds("count(*) < current_setting('max_replication_slots')::int FROM pg_replication_slots"),
                     "the " + server.side() + " has no free replication slot",
                     "Drop one that is unused, or raise max_replication_slots.");
    findings.require(server.holds("count(*) < current_setting('max_wal_senders')::int FROM pg_stat_replication"),
                     "the " + server.side() + " has no free WAL sender", "Raise max_wal_senders.");
  });
}

void can_subscribe(Findings& findings, Connection& server) {
  findings.examine("settings", [&] { is_primary_with_ddlrepl(findings, server); });
  findings.examine("workers", [&] {
    for (const auto& [setting, taken] : limits_on_workers(server)) {
      findings.require(server.holds("count(*) + $2 < current_setting($1)::int FROM pg_subscription WHERE subenabled",
                                    {setting, taken}),
                       setting + " leaves no room for another subscription on the " + server.side(),
                       "Raise it and restart the server.");
    }
  });
}

void publications_carry_ddl(Findings& findings, Connection& publisher, const Strings& publications) {
  if (publications.empty()) return;
  findings.examine("publications", [&] {
    const Strings missing = missing_publications(publisher, publications);
    const bool installed = findings.require(has_extension(publisher, "ddlrepl"),
                                            "extension \"ddlrepl\" is missing on the " + publisher.side(),
                                            "Run CREATE EXTENSION ddlrepl there, and then ddlrepl.publish().");
    for (const std::string& name : publications) {
      const std::string publication = "publication " + in_quotes(name);
      const bool exists =
          findings.require(!core::contains(missing, name), publication + " does not exist on the " + publisher.side(),
                           "Create it and call ddlrepl.publish(), or let clone --create do that.");
      if (!exists || !installed) continue;
      findings.require(publisher.holds("count(*) > 0 FROM ddlrepl.publications WHERE publication = $1", {name}),
                       publication + " does not carry DDL",
                       "Run there: SELECT ddlrepl.publish(" + publisher.literal(name) + ");");
      if (!publisher.holds("has_table_privilege('ddlrepl.status', 'SELECT')")) continue;
      for (const ResultRow& row : publisher.query("SELECT error, hint FROM ddlrepl.status WHERE kind = 'publication' "
                                                  "AND name = $1 AND state = 'misconfigured'",
                                                  {name})) {
        findings.add(Severity::error, {.text = publication + " is misconfigured", .hint = row[1], .detail = row[0]});
      }
    }
  });
}

void same_locale(Findings& findings, Connection& publisher, Connection& subscriber, bool database_exists) {
  findings.examine("locale", [&] {
    for (Problem& problem : locale_differences(publisher, subscriber, database_exists))
      findings.add(Severity::warning, std::move(problem));
  });
}

bool preloads_ddlrepl(Connection& server) {
  return server.holds(
      R"(count(*) > 0 FROM pg_settings WHERE name = 'shared_preload_libraries' AND setting ~ '\mddlrepl\M')");
}

}  // namespace ddlrepl::cli::check
