#include "cli/clone/create.hpp"

#include "cli/check/consumers.hpp"
#include "cli/interrupt.hpp"
#include "cli/locale.hpp"
#include "cli/scope.hpp"
#include "core/leaks.hpp"

namespace ddlrepl::cli::clone {
namespace {

std::string tablespace_of_database(Connection& publisher, const NameMappings& mappings) {
  return mappings.here(NameMappings::Kind::tablespace, publisher.value(kTablespaceOfDatabase));
}

std::string publishing_script(Connection& publisher, const std::string& name, const std::string& arguments) {
  return "CREATE PUBLICATION " + publisher.identifier(name) + " FOR ALL TABLES; SELECT ddlrepl.publish(" +
         publisher.literal(name) + ", " + arguments + ");";
}

}  // namespace

void check_sharing_of_events(Findings& findings, const CommandOptions& options, Connection& publisher) {
  if (!options.create) return;
  findings.examine("publications", [&] {
    if (!has_ddlrepl_table(publisher, "listings") || publisher.setting("is_superuser") != "on") return;
    // Without --publication, check takes the name that the manual uses.
    const Strings missing =
        missing_publications(publisher, options.publications.empty() ? Strings{"upgrade"} : options.publications);
    if (missing.empty()) return;
    const std::string& name = missing.front();
    const std::string script =
        publishing_script(publisher, name, std::string(kArgumentsOfPublish) + ", share_events => true");
    const auto report = [&](const std::string& reader, const std::string& leak, const std::string& source) {
      if (leak.empty()) return;
      findings.add(Severity::error,
                   {.text = "subscribers of publication " + in_quotes(reader) + " would receive " + leak +
                            " from publication " + in_quotes(source),
                    .hint = "If they may see those, make the publication yourself: BEGIN; " + script + " COMMIT;",
                    .detail = core::kWhyEventsLeak});
    };
    const core::Disclosure made{.all_tables = true, .roles = true};
    for (const ResultRow& row : publisher.query("SELECT pubname, puballtables, roles, passwords, share_events FROM "
                                                "ddlrepl.publications JOIN pg_publication ON pubname = publication "
                                                "ORDER BY 1")) {
      const core::Disclosure other{.all_tables = row[1] == "t",
                                   .roles = row[2] == "t",
                                   .passwords = row[3] == "t",
                                   .share_events = row[4] == "t"};
      report(row[0], core::leak_between(other, made, publisher.major()), name);
      report(name, core::leak_between(made, other, publisher.major()), row[0]);
    }
  });
}

// Between CREATE PUBLICATION and publish, tables without a key reject UPDATE, so both go into one transaction. Sessions
// queue behind the locks that it waits for, so it waits only briefly, and tries again.
void publish_everything(Connection& publisher, const Strings& names, const std::string& arguments, int lock_timeout) {
  constexpr int kAttemptsPerSecond = 10;
  std::string script;
  for (const std::string& name : missing_publications(publisher, names))
    script += publishing_script(publisher, name, arguments);
  if (script.empty()) return;
  for (int attempt = 1;; attempt++) {
    try {
      publisher.query(check::kConfirmStandbys);
      publisher.query("SET LOCAL lock_timeout = '200ms'; CREATE EXTENSION IF NOT EXISTS ddlrepl;" + script);
      return;
    } catch (const CommandFailure& failure) {
      if (!core::contains({"55P03", "40P01"}, failure.first().sqlstate)) throw;
      if (attempt == lock_timeout * kAttemptsPerSecond) {
        fail({.text = "could not lock the tables without a key, which need a replica identity",
              .hint = "End long transactions on the " + publisher.side() + ", or raise --lock-timeout.",
              .detail = failure.what()});
      }
    }
    for (int i = 0; i < 5; i++) wait_briefly();
  }
}

void create_database(Connection& publisher, Endpoint& subscriber, const CommandOptions& command) {
  Connection server = subscriber.connect_to_server();
  NameMappings mappings;
  mappings.add_given(server, command);
  const DatabaseLocale locale = read_locale(publisher);
  std::string options = " TEMPLATE template0 ENCODING " + server.literal(locale.encoding) + " LC_COLLATE " +
                        server.literal(locale.collate) + " LC_CTYPE " + server.literal(locale.ctype) + " TABLESPACE " +
                        server.identifier(tablespace_of_database(publisher, mappings));
  if (server.major() >= 15) options += " LOCALE_PROVIDER " + locale.provider;
  if (locale.provider != "libc") options += ' ' + locale.provider + "_locale " + server.literal(locale.provider_locale);
  if (!locale.icu_rules.empty()) options += " ICU_RULES " + server.literal(locale.icu_rules);
  server.query("CREATE DATABASE " + server.identifier(subscriber.database()) + options);
  subscriber.note_database_created();
}

std::vector<Problem> obstacles_to_database(Connection& publisher, Connection& subscriber,
                                           const NameMappings& mappings) {
  std::vector<Problem> problems;
  const std::string tablespace = tablespace_of_database(publisher, mappings);
  if (!subscriber.holds("count(*) > 0 FROM pg_tablespace WHERE spcname = $1", {tablespace})) {
    problems.push_back({.text = "tablespace " + in_quotes(tablespace) + " of the database is missing on the subscriber",
                        .hint = "Create it there, or name another with --map-tablespace."});
  }
  const DatabaseLocale locale = read_locale(publisher);
  const int needed = locale.provider == "builtin" ? 17
                     : !locale.icu_rules.empty()  ? 16
                     : locale.provider == "icu"   ? 15
                                                  : 0;
  const std::string by_hand = "create the database yourself with another locale.";
  if (subscriber.major() < needed) {
    problems.push_back({.text = "the locale of the publisher's database needs PostgreSQL " + std::to_string(needed),
                        .hint = "Use a newer subscriber, or " + by_hand});
  }
  for (const std::string& name : std::set{locale.collate, locale.ctype}) {
    try {
      // This setting accepts exactly the locales that the server's machine has.
      subscriber.query("SELECT set_config('lc_time', $1, true)", {name});
    } catch (const CommandFailure& failure) {
      if (failure.first().sqlstate != "22023") throw;
      problems.push_back({.text = "locale " + in_quotes(name) + " is missing on the subscriber's machine",
                          .hint = "Install it and restart the server, or " + by_hand});
    }
  }
  return problems;
}

}  // namespace ddlrepl::cli::clone
