#include "cli/check/consumers.hpp"

#include "cli/check/servers.hpp"
#include "cli/scope.hpp"
#include "core/neighbours.hpp"

namespace ddlrepl::cli::check {
namespace {

void can_be_carried(Findings& findings, Connection& subscriber, const std::vector<Consumer>& consumers) {
  for (const Consumer& consumer : consumers) {
    findings.require(!consumer.is_lost, consumer.description() + " is lost, so it cannot be carried",
                     "Its consumer has missed changes.  Start that anew, or drop the slot.");
    findings.require(!consumer.slot.starts_with("pg_") || consumer.slot.find("_sync_") == std::string::npos,
                     consumer.description() + " belongs to a subscriber that is still copying a table",
                     "Wait until it has finished.");
    findings.require(subscriber.holds("count(*) = 0 FROM pg_replication_slots WHERE slot_name = $1", {consumer.slot}),
                     "the subscriber already has a slot named " + in_quotes(consumer.slot), "Drop it there.");
  }
  findings.require(subscriber.holds("current_setting('wal_level') = 'logical'"),
                   "--carry-slots needs wal_level = logical on the subscriber", "Set it, and restart the server.");
  const std::size_t needed = consumers.size() + 1;
  findings.require(
      subscriber.holds("count(*) + $1 <= current_setting('max_replication_slots')::int FROM pg_replication_slots",
                       {std::to_string(needed)}),
      "--carry-slots needs " + counted(needed, "free replication slot") + " on the subscriber",
      "Raise max_replication_slots, and restart the server.");
}

}  // namespace

std::string Consumer::description() const {
  return "replication slot " + in_quotes(slot) + " (" + plugin +
         (application.empty() ? "" : ", read by " + in_quotes(application)) + ')';
}

std::vector<Consumer> read_consumers(Connection& database, const Strings& own_slots) {
  std::vector<Consumer> consumers;
  for (const ResultRow& row : database.query(R"(
         SELECT slot_name, plugin, application_name, usename, two_phase, j ->> 'failover',
                wal_status = 'lost' OR j ->> 'invalidation_reason' IS NOT NULL
         FROM pg_replication_slots s LEFT JOIN pg_stat_replication ON pid = active_pid, to_jsonb(s) j
         WHERE database = current_database() AND NOT temporary AND slot_name <> ALL ($1) ORDER BY 1)",
                                             {array_of(own_slots)})) {
    consumers.push_back({.slot = row[0],
                         .plugin = row[1],
                         .application = row[2],
                         .user = row[3],
                         .two_phase = row[4] == "t",
                         .failover = row[5] == "true",
                         .is_lost = row[6] == "t"});
  }
  return consumers;
}

void other_consumers(Findings& findings, Connection& publisher, Connection& subscriber, const Strings& own_slots,
                     const CommandOptions& options) {
  findings.examine("consumers", [&] {
    const std::vector<Consumer> consumers = read_consumers(publisher, own_slots);
    if (consumers.empty()) return;
    if (options.carry_slots) return can_be_carried(findings, subscriber, consumers);
    for (const Consumer& consumer : consumers) {
      findings.add(Severity::warning,
                   {.text = "a switchover leaves " + consumer.description() + " behind on the old primary",
                    .hint = "With --carry-slots, it goes on at the new primary.",
                    .detail = options.reverse ? "It gets the new primary's changes only while the way back lasts."
                                              : "Without --reverse, it gets no more changes."});
    }
  });
}

void plain_subscribers_go_on(Findings& findings, Connection& database, Strings own) {
  findings.examine("consumers", [&] {
    const Strings published = has_ddlrepl_table(database, "publications")
                                  ? database.column("SELECT publication FROM ddlrepl.publications")
                                  : Strings();
    core::add_all(own, published);
    // Once anything is published, a clone changes nothing for them.
    for (const ResultRow& row : database.query(core::kEndangeredPublications, {array_of(own)}))
      findings.add(published.empty() ? Severity::error : Severity::warning,
                   {.text = "on the " + database.side() + ", " + row[0], .hint = row[2], .detail = row[1]});
  });
}

void standbys_have_library(Findings& findings, Connection& server, const CommandOptions& options) {
  findings.examine("standbys", [&] {
    if (options.standbys_have_library || server.setting("is_superuser") != "on" || preloads_ddlrepl(server) ||
        server.holds(R"(current_setting('session_preload_libraries') ~ '\mddlrepl\M'
                        OR coalesce(current_setting('ddlrepl.standbys_have_library', true)::boolean, false))"))
      return;
    const Strings standbys = server.column(core::kStandbys);
    if (standbys.empty()) return;
    findings.add(
        Severity::error,
        {.text = "each standby of the " + server.side() + " needs ddlrepl's files: " + some_of(standbys),
         .hint = "Install ddlrepl on their machines, and confirm that with --standbys-have-library.",
         .detail = "The sessions of a published or fenced database load the library, also on a standby.  Nobody "
                   "could connect to it on one that lacks the files."});
  });
}

void standbys_stay_behind(Findings& findings, Connection& publisher) {
  findings.examine("consumers", [&] {
    const Strings standbys = publisher.column(core::kStandbys);
    findings.advise(standbys.empty(), "a switchover leaves the old primary's standbys behind: " + some_of(standbys),
                    "Give the new server standbys of its own beforehand.");
  });
}

}  // namespace ddlrepl::cli::check
