#include "cli/check/subscription.hpp"

#include <algorithm>

#include "cli/check/servers.hpp"
#include "cli/clone/needs.hpp"
#include "cli/follow/share.hpp"

namespace ddlrepl::cli::check {
namespace {

// These states end only by the DBA's hand.
bool is_lasting(const SubscriptionStatus& status) {
  return status.has_lost_slot() || core::contains({"misconfigured", "disabled", "gap"}, status.state);
}

void has_good_status(Findings& findings, Connection& subscriber, const SubscriptionLink& link) {
  const std::optional<SubscriptionStatus> status = read_status(subscriber, link.name);
  if (!status) return;
  if (is_lasting(*status)) return findings.add(Severity::error, status->problem());
  // A subscription that has just been repaired shows as blocked until its worker has tried again.
  if (status->state == "blocked") findings.add(Severity::warning, status->problem());
  if (status->state == "streaming" && !status->error.empty())
    findings.add(Severity::warning, {.text = "subscription " + in_quotes(link.name) + " may have a gap",
                                     .hint = status->hint,
                                     .detail = status->error});
}

// A worker that is about to start shows as down, so that state is a finding only if the probe does not come.
void link_holds(Findings& findings, Connection& publisher, Connection& subscriber, const SubscriptionLink& link,
                int seconds) {
  std::optional<SubscriptionStatus> status = read_status(subscriber, link.name);
  if (!status || is_lasting(*status) || status->state == "blocked") return;
  const std::optional<Probe> probe = Probe::send(publisher, subscriber);
  const std::string unproven = "could not prove that subscription " + in_quotes(link.name) + " follows this publisher";
  if (catches_up_within(publisher, subscriber, {link}, std::chrono::seconds(seconds))) {
    findings.advise(probe.has_value(), unproven,
                    "That takes this version of ddlrepl on both nodes, and roles that are members of pg_monitor.");
    if (const auto problem = probe ? probe->disproves(subscriber, link) : std::nullopt) fail(*problem);
    return;
  }
  status = read_status(subscriber, link.name);
  if (!status || is_lasting(*status) || status->state == "blocked") return;
  if (status->state == "down") fail(status->problem());
  findings.add(Severity::warning, {.text = unproven,
                                   .hint = "Check again later, or raise --timeout.",
                                   .detail = "It has not caught up within " + counted(seconds, "second") + '.'});
}

}  // namespace

void links_hold(Findings& findings, Connection& publisher, Connection& subscriber,
                const std::vector<SubscriptionLink>& links, int seconds) {
  for (const SubscriptionLink& link : links)
    if (link.is_follower || has_extension(subscriber, "ddlrepl"))
      findings.examine("subscriptions", [&] { link_holds(findings, publisher, subscriber, link, seconds); });
}

void lost_slots(Findings& findings, Connection& publisher, const std::vector<SubscriptionLink>& links) {
  findings.examine("slots", [&] {
    for (const std::string& slot : publisher.column(R"(
           SELECT slot_name FROM pg_replication_slots s WHERE database = current_database() AND plugin = 'pgoutput'
             AND (wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL) ORDER BY 1)")) {
      findings.advise(std::ranges::count(links, slot, &SubscriptionLink::slot) > 0,
                      "replication slot " + in_quotes(slot) + " is lost, so its subscriber has missed changes",
                      "Run ddlrepl mend for that subscriber, or clone it again and drop the slot.");
    }
  });
}

// A change to a role that is made from another database arrives only with the next statement.
void logins_are_the_same(Findings& findings, Connection& publisher, Connection& subscriber,
                         const std::vector<SubscriptionLink>& links) {
  if (publisher.setting("is_superuser") != "on" || subscriber.setting("is_superuser") != "on" ||
      is_babelfish(publisher))
    return;
  findings.examine("roles, extensions and tablespaces", [&] {
    if (!read_scope(publisher, publications_of(links)).everything) return;
    NameMappings mappings;
    mappings.add_stored(subscriber);
    const std::string logins = R"(
      SELECT rolname, sha256(convert_to(ROW(rolpassword, rolsuper, rolvaliduntil)::text, 'UTF8')) FROM pg_authid
      WHERE rolcanlogin AND oid >= 16384 ORDER BY 1)";
    const std::vector<ResultRow> rows = subscriber.query(logins);
    const std::set<ResultRow> present(rows.begin(), rows.end());
    Strings different;
    for (const ResultRow& login : publisher.query(logins)) {
      if (!present.contains(login) && mappings.role(login[0]) == login[0]) different.push_back(in_quotes(login[0]));
    }
    findings.advise(
        different.empty(),
        "roles that can log in are missing on the subscriber, or have another password or validity there: " +
            some_of(different),
        "ddlrepl switchover carries them.  To use them on the subscriber before that, create or alter them there.");
  });
}

void subscriptions_follow(Findings& findings, Connection& publisher, Connection& subscriber,
                          const std::vector<SubscriptionLink>& links) {
  const Strings publications = publications_of(links);
  publications_carry_ddl(findings, publisher, publications);
  findings.examine("subscriptions", [&] {
    if (!findings.require(
            std::ranges::all_of(links, &SubscriptionLink::is_follower) || has_extension(subscriber, "ddlrepl"),
            "extension \"ddlrepl\" is missing on the subscriber", "Run CREATE EXTENSION ddlrepl there."))
      return;
    for (const SubscriptionLink& link : links) has_good_status(findings, subscriber, link);
  });
  same_locale(findings, publisher, subscriber);
  // A subscriber in stock PostgreSQL has neither Babelfish's roles nor its extensions, by design.
  if (is_babelfish(publisher) != is_babelfish(subscriber)) return;
  findings.examine("roles, extensions and tablespaces", [&] {
    const PublicationScope scope = read_scope(publisher, publications);
    const auto objects = scope.everything ? std::nullopt : std::optional(clone::objects_in(publisher, scope));
    NameMappings mappings;
    mappings.add_stored(subscriber);
    const diff::IgnorePatterns ignored(follow::ignored_by_follower(subscriber));
    for (Problem& problem :
         clone::unmet_needs(publisher, subscriber, objects, clone::Roles::must_exist, mappings, &ignored))
      findings.add(Severity::warning, std::move(problem));
  });
}

}  // namespace ddlrepl::cli::check
