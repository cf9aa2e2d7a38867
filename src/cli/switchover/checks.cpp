#include "cli/switchover/checks.hpp"

#include "cli/check/database.hpp"
#include "cli/check/servers.hpp"
#include "cli/check/subscription.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/switchover/reverse.hpp"

namespace ddlrepl::cli::switchover {
namespace {

constexpr const char* kCompletePublications = R"(
  SELECT pubname FROM pg_publication
  WHERE puballtables AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubname = ANY ($1) ORDER BY 1)";

constexpr const char* kSubscriptionsHere =
    "FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() ";

SwitchoverLink find_link(SwitchoverNodes& nodes, const CommandOptions& options) {
  std::vector<SubscriptionLink> links = find_subscriptions(nodes.old_primary, nodes.new_primary, options.publications);
  std::erase_if(links, [&](const SubscriptionLink& link) {
    return !options.subscription.empty() && link.name != options.subscription;
  });
  if (links.empty()) {
    fail({.text = "the database in --to has no subscription to that in --from",
          .hint = "Check that the two are not swapped, or start the subscriber with ddlrepl clone."});
  }
  for (const SubscriptionLink& link : links) {
    const std::string publication = nodes.old_primary.value(kCompletePublications, {array_of(link.publications)});
    if (!publication.empty()) return {.subscription = link, .publication = publication};
  }
  fail(
      {.text = "subscription " + in_quotes(links.front().name) + " does not bring all changes to all tables",
       .hint = "A switchover moves the whole database.  It needs a publication FOR ALL TABLES with all four actions."});
}

void check_old_primary(Findings& findings, Connection& old_primary, const SwitchoverLink& link, bool reverse) {
  findings.examine("subscriptions", [&] {
    for (const std::string& name :
         old_primary.column(std::string("SELECT subname ") + kSubscriptionsHere + "AND subenabled")) {
      findings.add(Severity::error, {.text = "the publisher itself takes rows from subscription " + in_quotes(name) +
                                             ", which a fence does not stop",
                                     .hint = "Disable or drop that subscription first."});
    }
    const Strings others = old_primary.column(
        "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND slot_name <> $1",
        {link.subscription.slot});
    findings.advise(reverse || others.empty(),
                    "the publisher's other replication slots will get no more changes: " + some_of(others),
                    "Use --reverse, or move their consumers to the new primary.");
  });
  check::uncaptured_sessions(findings, old_primary);
}

void check_reverse(Findings& findings, SwitchoverNodes& nodes, const SwitchoverLink& link,
                   const CommandOptions& options) {
  if (!findings.require(is_babelfish(nodes.old_primary) == is_babelfish(nodes.new_primary),
                        "Babelfish cannot follow a subscriber in stock PostgreSQL", "Leave out --reverse."))
    return;
  check::can_publish(findings, nodes.new_primary);
  check::can_subscribe(findings, nodes.old_primary);
  findings.examine("reverse subscription", [&] {
    const std::string& name = link.subscription.name;
    findings.require(
        nodes.old_primary.query(std::string("SELECT ") + kSubscriptionsHere + "AND subname = $1", {name}).empty(),
        "subscription " + in_quotes(name) + " already exists on the publisher", "Drop or rename it.");
    if (missing_publications(nodes.new_primary, {link.publication}).empty()) {
      findings.require(
          !nodes.new_primary.query(kCompletePublications, {array_of({link.publication})}).empty(),
          "publication " + in_quotes(link.publication) + " on the subscriber does not carry all changes to all tables",
          "Drop or rename it.");
    }
    if (const auto refusal =
            clone::try_connection(nodes.old_primary, clone::subscription_connection(options, nodes.new_endpoint))) {
      findings.add(Severity::error,
                   {.text = "the publisher's server cannot connect to the subscriber, as --reverse needs",
                    .hint = "Give a connection string that works from there with --connection.",
                    .detail = *refusal});
    }
  });
  if (missing_publications(nodes.new_primary, {link.publication}).empty())
    check::publications_carry_ddl(findings, nodes.new_primary, {link.publication});
}

}  // namespace

SwitchoverLink check_nodes(SwitchoverNodes& nodes, const CommandOptions& options) {
  SwitchoverLink link = find_link(nodes, options);
  Findings findings;
  check::subscriptions_follow(findings, nodes.old_primary, nodes.new_primary, {link.subscription});
  check_old_primary(findings, nodes.old_primary, link, options.reverse);
  if (options.reverse) {
    // The slot of an earlier run must not count against the free ones.
    drop_slot(nodes.new_primary, reverse_slot_name(nodes.old_primary));
    check_reverse(findings, nodes, link, options);
  }
  findings.enforce();
  return link;
}

void require_same_tables(SwitchoverNodes& nodes, const SwitchoverLink& link, bool both_ways) {
  const Strings published =
      tables_as_published(nodes.old_primary, publishes_via_root(nodes.old_primary, link.subscription.publications));
  const Strings left_out = nodes.new_primary.column(R"(
    SELECT name FROM unnest($1::text[]) name WHERE NOT EXISTS (
      SELECT FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
      WHERE subname = $2 AND srrelid = to_regclass(name)))",
                                                    {array_of(published), link.subscription.name});
  if (!left_out.empty()) {
    fail({.text = "the subscription does not bring the rows of " + some_of(left_out),
          .hint = "Create what is missing on the subscriber, and run ALTER SUBSCRIPTION ... REFRESH PUBLICATION."});
  }
  if (!both_ways) return;
  const Strings unknown =
      nodes.old_primary.column("SELECT name FROM unnest($1::text[]) name WHERE to_regclass(name) IS NULL",
                               {array_of(tables_as_published(nodes.new_primary, false))});
  if (!unknown.empty()) {
    fail({.text = "the old primary could not follow the new one, because it lacks " + some_of(unknown),
          .hint = "Drop those tables on the subscriber, or leave out --reverse."});
  }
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
