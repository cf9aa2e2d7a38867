#include "cli/link.hpp"

#include "cli/follow/state.hpp"
#include "core/fingerprint.hpp"

namespace ddlrepl::cli {
namespace {

// Unlike to_regproc, this needs no privilege on the schema.
bool may_call(Connection& connection, const std::string& function) {
  return connection.holds(
      R"(bool_or(has_function_privilege(oid, 'EXECUTE') AND has_schema_privilege(pronamespace, 'USAGE'))
    FROM pg_proc WHERE proname = $1 AND pronamespace = to_regnamespace('ddlrepl')
      AND (EXISTS (SELECT FROM pg_extension WHERE extname = 'ddlrepl')
              OR EXISTS (SELECT FROM pg_class WHERE relname = 'followers' AND relnamespace = pronamespace)))",
      {function});
}

std::vector<SubscriptionLink> with_known_publications(Connection& publisher, Connection& subscriber,
                                                      const Strings& publications) {
  const Strings known = publisher.column("SELECT pubname FROM pg_publication");
  std::vector<SubscriptionLink> found;
  for (const ResultRow& row :
       subscriber.query(std::string(R"(
         SELECT subname, subslotname, publication FROM pg_subscription, unnest(subpublications) publication
         WHERE subslotname IS NOT NULL AND subpublications && $1 AND publication = ANY ($2) AND )") +
                            kOfThisDatabase + " ORDER BY 1",
                        {array_of(publications.empty() ? known : publications), array_of(known)})) {
    if (found.empty() || found.back().name != row[0]) found.push_back({.name = row[0], .slot = row[1]});
    found.back().publications.push_back(row[2]);
  }
  return found;
}

Strings slots_of(Connection& publisher) {
  return publisher.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
}

// Empty if the subscriber's server gets no answer, or cannot be asked to try.
std::string fingerprint_reached_by(Connection& subscriber, const SubscriptionLink& link) {
  if (!may_call(subscriber, "publisher_of")) return "";
  std::string fingerprint;
  subscriber.query("BEGIN; SET LOCAL statement_timeout = '5s'");
  try {
    fingerprint = subscriber.value("SELECT ddlrepl.publisher_of($1)", {link.name});
  } catch (const CommandFailure& failure) {
    if (failure.first().sqlstate.empty()) throw;
  }
  subscriber.roll_back();
  return fingerprint;
}

// A follower knows its publisher by that one's origin, so nothing more has to be tried.
Links links_of_followers(Connection& publisher, Connection& subscriber, const Strings& publications) {
  const std::optional<follow::Follower> follower = follow::find_follower(publisher, subscriber);
  if (!follower && subscriber.holds("count(*) > 0 FROM ddlrepl.followers WHERE phase <> 'finished'"))
    return {.mistaken = Problem{.text = "no follower feeds the database in --to from that in --from",
                                .hint = "Name a follower's own publisher, or start one with ddlrepl follow."}};
  if (!follower || follower->phase == "finished" ||
      !(publications.empty() || core::overlap(publications, follower->publications)))
    return {};
  return {.subscriptions = {{.name = follower->name,
                             .slot = follower->slot,
                             .publications = follower->publications,
                             .reaches_publisher = true,
                             .is_follower = true}}};
}

Problem follows_another(const SubscriptionLink& link, const std::string& detail) {
  return {.text = "subscription " + in_quotes(link.name) + " in --to does not follow the database in --from",
          .hint = "Name the publisher that it reads from in --from, or this publisher's own subscriber in --to.",
          .detail = detail};
}

}  // namespace

std::vector<SubscriptionLink> find_subscriptions(Connection& publisher, Connection& subscriber,
                                                 const Strings& publications) {
  const Strings slots = slots_of(publisher);
  std::vector<SubscriptionLink> found = with_known_publications(publisher, subscriber, publications);
  std::erase_if(found, [&](const SubscriptionLink& link) { return !core::contains(slots, link.slot); });
  return found;
}

Links find_links(Connection& publisher, Connection& subscriber, const Strings& publications) {
  if (follow::has_followers(subscriber)) return links_of_followers(publisher, subscriber, publications);
  const Strings slots = slots_of(publisher);
  const std::string fingerprint = publisher.value(core::kFingerprintQuery);
  Links links;
  for (SubscriptionLink& link : with_known_publications(publisher, subscriber, publications)) {
    const std::string reached = fingerprint_reached_by(subscriber, link);
    link.reaches_publisher = reached == fingerprint;
    if (!link.reaches_publisher && !core::contains(slots, link.slot)) continue;
    if (link.reaches_publisher || reached.empty()) {
      links.subscriptions.push_back(link);
    } else {
      links.mistaken =
          follows_another(link, "Its slot and publication have the same names, but it connects to another database.");
    }
  }
  if (!links.subscriptions.empty()) links.mistaken.reset();
  return links;
}

Strings publications_of(const std::vector<SubscriptionLink>& subscriptions) {
  Strings publications;
  for (const SubscriptionLink& subscription : subscriptions) core::add_all(publications, subscription.publications);
  return publications;
}

std::optional<Probe> Probe::send(Connection& publisher, Connection& subscriber) {
  if (!may_call(subscriber, "has_brought") || !may_call(publisher, "send_probe") ||
      publisher.holds("pg_is_in_recovery()"))
    return std::nullopt;
  return Probe(publisher.query("SET LOCAL synchronous_commit = local; SELECT * FROM ddlrepl.send_probe()").at(0));
}

std::optional<Problem> Probe::disproves(Connection& subscriber, const SubscriptionLink& link) const {
  if (subscriber.holds("ddlrepl.has_brought($1, $2, $3, $4)", {link.name, event_[0], event_[1], event_[2]}))
    return std::nullopt;
  const char* detail = "An event that was sent to prove the link has not appeared in ddlrepl.replay_log.";
  if (!link.reaches_publisher) return follows_another(link, detail);
  return Problem{.text = "subscription " + in_quotes(link.name) + " does not bring the publisher's events",
                 .hint = "See ddlrepl.status on both nodes, and check that nothing else reads the slot.",
                 .detail = detail};
}

Problem SubscriptionStatus::problem() const {
  const std::string verdict = has_lost_slot() ? " has lost its slot" : state == "gap" ? " has a gap" : " is " + state;
  return {.text = "subscription " + in_quotes(name) + verdict,
          .hint = state == "disabled" ? "Enable it with ALTER SUBSCRIPTION." : hint,
          .detail = error};
}

std::optional<SubscriptionStatus> read_status(Connection& subscriber, const std::string& subscription) {
  const std::vector<ResultRow> rows = subscriber.query(
      "SELECT state, event_id, error, hint FROM ddlrepl.status WHERE kind IN ('subscription', 'follower') AND name = "
      "$1",
      {subscription});
  if (rows.empty()) return std::nullopt;
  const ResultRow& row = rows.front();
  return SubscriptionStatus{.name = subscription, .state = row[0], .event = row[1], .error = row[2], .hint = row[3]};
}

}  // namespace ddlrepl::cli
