#include "cli/check/check.hpp"

#include <algorithm>
#include <cstdio>

#include "cli/check/consumers.hpp"
#include "cli/check/servers.hpp"
#include "cli/check/settings.hpp"
#include "cli/check/subscription.hpp"
#include "cli/clone/checks.hpp"
#include "cli/clone/create.hpp"
#include "cli/clone/slot.hpp"
#include "cli/databases.hpp"
#include "cli/follow/checks.hpp"
#include "cli/follow/state.hpp"
#include "cli/interrupt.hpp"
#include "cli/json.hpp"
#include "cli/unreplicated/rowversions.hpp"

namespace ddlrepl::cli::check {
namespace {

std::string as_text(const std::vector<Finding>& findings) {
  std::string out;
  for (const Finding& finding : findings) {
    about_database(finding.database,
                   [&] { out += to_string(finding.severity) + (": " + with_database(finding.problem.text)) + '\n'; });
    if (!finding.problem.detail.empty()) out += "  detail: " + finding.problem.detail + '\n';
    if (!finding.problem.hint.empty()) out += "  hint: " + finding.problem.hint + '\n';
  }
  return out + (findings.empty() ? "no findings" : counted(findings.size(), "finding")) + '\n';
}

struct Examination {
  Findings findings;
  bool is_followed = false;
};

// Before a clone, the question is whether it would work. After it, the question is whether the subscriber follows.
Examination examine(CommandOptions options) {
  const Endpoint source("publisher", options.from, !options.no_password);
  std::optional<Endpoint> target;
  if (options.has_to)
    target.emplace(
        follow::for_follower_of(source, {"subscriber", options.to, !options.no_password,
                                         options.follow ? MissingDatabase::refused : MissingDatabase::allowed}));
  catch_signals();
  Connection publisher = source.connect();
  Findings findings;
  std::vector<SubscriptionLink> links;
  if (target && target->database_exists()) {
    Connection subscriber = target->connect();
    const Links found = find_links(publisher, subscriber, options.publications);
    options.follow = options.follow || (!options.create && follow::needs_follower(subscriber));
    // A warehouse can take one more publisher.
    if (found.mistaken && !(options.follow && !options.publications.empty())) {
      findings.examine("subscriptions", [&] { fail(*found.mistaken); });
      return {.findings = findings};
    }
    links = found.subscriptions;
    if (options.publications.empty()) options.publications = publications_of(links);
    if (!links.empty()) {
      links_hold(findings, publisher, subscriber, links, options.timeout);
      subscriptions_follow(findings, publisher, subscriber, links);
      rowversions_go_forward(findings, publisher, subscriber, CutOver::by_any_way);
      same_server_settings(findings, source, *target);
      logins_are_the_same(findings, publisher, subscriber, links);
    }
  }
  if (links.empty() && target && options.follow) {
    follow::check_before_following(findings, options, source, *target);
  } else if (links.empty()) {
    clone::check_publisher(findings, options, publisher);
    clone::check_sharing_of_events(findings, options, publisher);
    if (target) clone::check_subscriber(findings, options, source, *target);
  }
  lost_slots(findings, publisher, links);
  clone::check_what_will_not_follow(findings, options, publisher);
  // Only a subscriber that takes all tables can become the primary.
  if (target && (links.empty() ? options.create
                               : publisher.holds("bool_or(puballtables) FROM pg_publication WHERE pubname = ANY ($1)",
                                                 {array_of(options.publications)}))) {
    Strings own_slots = {clone::slot_name_for(options.subscription)};
    for (const SubscriptionLink& link : links) own_slots.push_back(link.slot);
    Connection subscriber = target->connect();
    other_consumers(findings, publisher, subscriber, own_slots, options);
  }
  return {.findings = findings, .is_followed = !links.empty()};
}

// What a server needs for the subscriptions that are yet to be made.
Findings examine_servers(const CommandOptions& options, std::size_t subscriptions) {
  Findings findings;
  Connection publisher = Endpoint("publisher", options.from, false).connect();
  if (subscriptions > 1) has_senders_for(findings, publisher, subscriptions);
  if (!options.has_to) return findings;
  Connection subscriber = Endpoint("subscriber", options.to, false, MissingDatabase::allowed).connect();
  if (subscriptions > 1) has_workers_for(findings, subscriber, subscriptions);
  standbys_stay_behind(findings, publisher);
  return findings;
}

// A finding about a server comes up for each of its databases, and is reported once.
std::vector<Finding> examine_all(const std::vector<CommandOptions>& databases) {
  std::vector<Examination> results;
  for (const CommandOptions& options : databases)
    about_database(options.database, [&] { results.push_back(examine(options)); });
  const std::size_t unfollowed = std::ranges::count(results, false, &Examination::is_followed);
  std::vector<Finding> all = examine_servers(databases.front(), unfollowed).all();
  const auto is_among = [](const std::vector<Finding>& findings, const Finding& wanted) {
    return std::ranges::any_of(findings,
                               [&](const Finding& other) { return other.problem.text == wanted.problem.text; });
  };
  for (std::size_t i = 0; i < databases.size(); i++) {
    if (!results[i].is_followed && unfollowed < databases.size()) {
      all.push_back({.severity = Severity::error,
                     .topic = "database",
                     .problem = {.text = "it has not been cloned", .hint = kCloneAgain},
                     .database = databases[i].database});
    }
    for (Finding finding : results[i].findings.all()) {
      const bool is_of_server =
          core::contains({"settings", "slots", "workers", "server settings", "programs"}, finding.topic) &&
          std::ranges::all_of(results,
                              [&](const Examination& result) { return is_among(result.findings.all(), finding); });
      if (!is_of_server) finding.database = databases[i].database;
      if (!is_of_server || i == 0) all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace

bool run(const CommandOptions& options) {
  const std::vector<CommandOptions> databases = options_for_each_database(options);
  const std::vector<Finding> findings =
      options.all_databases ? examine_all(databases) : examine(options).findings.all();
  std::string report = options.json ? json_report("ok", "findings", findings) : as_text(findings);
  if (options.all_databases) {
    const std::string count = std::to_string(databases.size());
    options.json
        ? report.insert(1, "\"databases\": " + count + ", \"slots\": " + count + ", \"workers\": " + count + ", ")
        : report.insert(0, "to follow " + counted(databases.size(), "database") + " takes " +
                               counted(databases.size(), "slot") + " and " + counted(databases.size(), "WAL sender") +
                               " on the publisher, and " + counted(databases.size(), "worker") +
                               " on the subscriber; the way back takes as many\n");
  }
  std::fputs(report.c_str(), stdout);
  return findings.empty();
}

}  // namespace ddlrepl::cli::check
