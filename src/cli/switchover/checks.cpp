#include "cli/switchover/checks.hpp"

#include "cli/check/consumers.hpp"
#include "cli/check/database.hpp"
#include "cli/check/settings.hpp"
#include "cli/check/subscription.hpp"
#include "cli/switchover/carried_slots.hpp"
#include "cli/switchover/follower.hpp"
#include "cli/switchover/reverse.hpp"
#include "cli/switchover/reverse_checks.hpp"
#include "cli/unreplicated/rowversions.hpp"

namespace ddlrepl::cli::switchover {
namespace {

void require_no_subscription(Connection& old_primary) {
  const Strings names =
      old_primary.column(std::string("SELECT subname FROM pg_subscription WHERE subenabled AND ") + kOfThisDatabase);
  if (names.empty()) return;
  fail({.text = "the publisher itself takes rows from subscription " + in_quotes(names.front()) +
                ", which a fence does not stop",
        .hint = "Disable or drop that subscription first."});
}

void require_same_tables(SwitchoverNodes& nodes, const SwitchoverLink& link) {
  const Strings published =
      tables_as_published(nodes.old_primary, publishes_via_root(nodes.old_primary, link.subscription.publications));
  if (link.subscription.is_follower)
    return require_sound_follower(nodes.new_primary, link.subscription.name, published);
  const Strings left_out = nodes.new_primary.column(std::string(R"(
    SELECT name FROM unnest($1::text[]) name WHERE NOT EXISTS (
      SELECT FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
      WHERE subname = $2 AND srrelid = to_regclass(name) AND )") +
                                                        kOfThisDatabase + ")",
                                                    {array_of(published), link.subscription.name});
  if (left_out.empty()) return;
  fail({.text = "the subscription does not bring the rows of " + some_of(left_out),
        .hint = "Create what is missing on the subscriber, and run ALTER SUBSCRIPTION ... REFRESH PUBLICATION."});
}

}  // namespace

std::vector<SubscriptionLink> chosen_links(SwitchoverNodes& nodes, const CommandOptions& options) {
  Links links = find_links(nodes.old_primary, nodes.new_primary, options.publications);
  if (links.mistaken) fail(*links.mistaken);
  std::erase_if(links.subscriptions, [&](const SubscriptionLink& link) {
    return !options.subscription.empty() && link.name != options.subscription;
  });
  if (links.subscriptions.empty()) {
    fail({.text = "the database in --to has no subscription to that in --from",
          .hint = "Check that the two are not swapped, or start the subscriber with ddlrepl clone."});
  }
  return links.subscriptions;
}

SwitchoverLink find_complete_link(SwitchoverNodes& nodes, const CommandOptions& options) {
  const std::vector<SubscriptionLink> links = chosen_links(nodes, options);
  for (const SubscriptionLink& link : links) {
    const Strings complete = complete_publications(nodes.old_primary, link.publications);
    if (!complete.empty()) return {.subscription = link, .publication = complete.front()};
  }
  fail(
      {.text = "subscription " + in_quotes(links.front().name) + " does not bring all changes to all tables",
       .hint = "A switchover moves the whole database.  It needs a publication FOR ALL TABLES with all four actions."});
}

void check_nodes(SwitchoverNodes& nodes, const SwitchoverLink& link, const CommandOptions& options) {
  if (link.subscription.is_follower) check_follower(nodes.new_primary, options);
  Findings findings;
  check::subscriptions_follow(findings, nodes.old_primary, nodes.new_primary, {link.subscription});
  rowversions_go_forward(findings, nodes.old_primary, nodes.new_primary, CutOver::by_switchover);
  check::same_server_settings(findings, nodes.old_endpoint, nodes.new_endpoint);
  findings.examine("subscriptions", [&] { require_no_subscription(nodes.old_primary); });
  check::uncaptured_sessions(findings, nodes.old_primary);
  check::standbys_have_library(findings, nodes.old_primary, options);
  if (!link.subscription.is_follower) check::standbys_have_library(findings, nodes.new_primary, options);
  // The slots of an earlier run must not count against the free ones.
  drop_leftover_slots(nodes);
  check::other_consumers(findings, nodes.old_primary, nodes.new_primary, {link.subscription.slot}, options);
  if (options.reverse) check_reverse(findings, nodes, link, options);
  findings.enforce();
}

void drop_leftover_slots(SwitchoverNodes& nodes) {
  drop_slot(nodes.new_primary, reverse_slot_name(nodes.old_primary));
  drop_slot(nodes.new_primary, pattern_slot_name(nodes.old_primary));
}

void check_again(SwitchoverNodes& nodes, const SwitchoverLink& link, bool reverse) {
  require_no_subscription(nodes.old_primary);
  if (complete_publications(nodes.old_primary, {link.publication}).empty())
    fail({.text = "publication " + in_quotes(link.publication) + " no longer carries all changes",
          .hint = "Give it all four actions again, and run this command again."});
  if (link.subscription.is_follower) return require_same_tables(nodes, link);
  for (const ResultRow& gap :
       nodes.new_primary.query(std::string("SELECT error, hint FROM pg_subscription, ddlrepl.trouble(oid) WHERE "
                                           "subname = $1 AND state = 'gap' AND ") +
                                   kOfThisDatabase,
                               {link.subscription.name}))
    fail(
        SubscriptionStatus{.name = link.subscription.name, .state = "gap", .event = "", .error = gap[0], .hint = gap[1]}
            .problem());
  require_same_tables(nodes, link);
  if (reverse) require_way_back(nodes);
}

std::string count_decided_events(Connection& subscriber) {
  return subscriber.value(
      "SELECT count(*) FROM ddlrepl.replay_log WHERE event_id = ANY (ARRAY(SELECT event_id FROM ddlrepl.decisions))");
}

Strings complete_publications(Connection& connection, const Strings& publications) {
  return connection.column(R"(
    SELECT pubname FROM pg_publication
    WHERE puballtables AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubname = ANY ($1) ORDER BY 1)",
                           {array_of(publications)});
}

void list_untranslated(Connection& new_primary) {
  if (!has_ddlrepl_table(new_primary, "untranslated")) return;
  for (const ResultRow& row :
       new_primary.query("SELECT kind, identity, reason FROM ddlrepl.untranslated ORDER BY 1, 2")) {
    print_message("warning",
                  Problem{.text = "the new primary lacks untranslated " + row[0] + ' ' + row[1], .detail = row[2]});
  }
}

}  // namespace ddlrepl::cli::switchover
