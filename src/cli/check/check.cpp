#include "cli/check/check.hpp"

#include <cstdio>

#include "cli/check/settings.hpp"
#include "cli/check/subscription.hpp"
#include "cli/clone/checks.hpp"
#include "cli/interrupt.hpp"
#include "cli/json.hpp"

namespace ddlrepl::cli::check {
namespace {

std::string as_text(const std::vector<Finding>& findings) {
  std::string out;
  for (const Finding& finding : findings) {
    out += to_string(finding.severity) + (": " + finding.problem.text) + '\n';
    if (!finding.problem.detail.empty()) out += "  detail: " + finding.problem.detail + '\n';
    if (!finding.problem.hint.empty()) out += "  hint: " + finding.problem.hint + '\n';
  }
  return out + (findings.empty() ? "no findings" : counted(findings.size(), "finding")) + '\n';
}

// Before a clone, the question is whether it would work. After it, the question is whether the subscriber follows.
Findings examine(CommandOptions options) {
  const Endpoint source("publisher", options.from, !options.no_password);
  std::optional<Endpoint> target;
  if (options.has_to) target.emplace("subscriber", options.to, !options.no_password, MissingDatabase::allowed);
  catch_signals();
  Connection publisher = source.connect();
  Findings findings;
  std::vector<SubscriptionLink> links;
  if (target && target->database_exists()) {
    Connection subscriber = target->connect();
    const Links found = find_links(publisher, subscriber, options.publications);
    if (found.mistaken) {
      findings.examine("subscriptions", [&] { fail(*found.mistaken); });
      return findings;
    }
    links = found.subscriptions;
    if (options.publications.empty()) options.publications = publications_of(links);
    if (!links.empty()) {
      links_hold(findings, publisher, subscriber, links, options.timeout);
      subscriptions_follow(findings, publisher, subscriber, links);
      same_server_settings(findings, source, *target);
      logins_are_the_same(findings, publisher, subscriber, links);
    }
  }
  if (links.empty()) {
    clone::check_publisher(findings, options, publisher);
    if (target) clone::check_subscriber(findings, options, source, *target);
  }
  lost_slots(findings, publisher, links);
  clone::check_what_will_not_follow(findings, options, publisher);
  return findings;
}

}  // namespace

bool run(const CommandOptions& options) {
  const Findings findings = examine(options);
  std::fputs((options.json ? json_report("ok", "findings", findings.all()) : as_text(findings.all())).c_str(), stdout);
  return findings.all().empty();
}

}  // namespace ddlrepl::cli::check
