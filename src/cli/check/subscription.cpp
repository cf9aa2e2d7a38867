#include "cli/check/subscription.hpp"

#include "cli/check/servers.hpp"
#include "cli/clone/needs.hpp"
#include "cli/unreplicated/rowversions.hpp"

namespace ddlrepl::cli::check {
namespace {

void has_good_status(Findings& findings, Connection& subscriber, const SubscriptionLink& link) {
  for (const ResultRow& row : subscriber.query(R"(
         SELECT state, error, hint FROM ddlrepl.status
         WHERE kind = 'subscription' AND name = $1 AND state IN ('blocked', 'misconfigured', 'disabled'))",
                                               {link.name})) {
    // A subscription that has just been repaired shows as blocked until its worker has tried again.
    findings.add(row[0] == "blocked" ? Severity::warning : Severity::error,
                 {.text = "subscription " + in_quotes(link.name) + " is " + row[0],
                  .hint = row[0] == "disabled" ? "Enable it with ALTER SUBSCRIPTION." : row[2],
                  .detail = row[1]});
  }
}

void does_not_stream(Findings& findings, Connection& subscriber, const SubscriptionLink& link) {
  findings.advise(
      subscriber.holds(R"(substream::text IN ('f', 'false') FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
                          WHERE subname = $1 AND datname = current_database())",
                       {link.name}),
      "subscription " + in_quotes(link.name) +
          " streams open transactions, so it can lose values unnoticed during a migration",
      "Run ALTER SUBSCRIPTION " + subscriber.identifier(link.name) + " SET (streaming = off).");
}

// A statement about a role is captured only if it runs in the published database.
void has_the_same_logins(Findings& findings, Connection& publisher, Connection& subscriber) {
  if (publisher.setting("is_superuser") != "on" || subscriber.setting("is_superuser") != "on") return;
  const std::string logins = R"(
    SELECT rolname, sha256(convert_to(ROW(rolpassword, rolsuper, rolvaliduntil)::text, 'UTF8')) FROM pg_authid
    WHERE rolcanlogin AND oid >= 16384 ORDER BY 1)";
  const std::vector<ResultRow> rows = subscriber.query(logins);
  const std::set<ResultRow> present(rows.begin(), rows.end());
  Strings different;
  for (const ResultRow& login : publisher.query(logins)) {
    if (!present.contains(login)) different.push_back(in_quotes(login[0]));
  }
  findings.advise(different.empty(),
                  "roles that can log in are missing on the subscriber, or have another password or validity there: " +
                      some_of(different),
                  "Create or alter them there.  \"pg_dumpall --roles-only\" prints the publisher's roles.");
}

}  // namespace

void subscriptions_follow(Findings& findings, Connection& publisher, Connection& subscriber,
                          const std::vector<SubscriptionLink>& links) {
  const Strings publications = publications_of(links);
  publications_carry_ddl(findings, publisher, publications);
  findings.examine("subscriptions", [&] {
    if (!findings.require(has_extension(subscriber, "ddlrepl"), "extension \"ddlrepl\" is missing on the subscriber",
                          "Run CREATE EXTENSION ddlrepl there."))
      return;
    for (const SubscriptionLink& link : links) {
      has_good_status(findings, subscriber, link);
      does_not_stream(findings, subscriber, link);
    }
  });
  same_locale(findings, publisher, subscriber);
  // A subscriber in stock PostgreSQL has neither Babelfish's roles nor its extensions, by design.
  if (is_babelfish(publisher) != is_babelfish(subscriber)) return;
  rowversions_go_forward(findings, publisher, subscriber);
  findings.examine("roles, extensions and tablespaces", [&] {
    const PublicationScope scope = read_scope(publisher, publications);
    const auto objects = scope.everything ? std::nullopt : std::optional(clone::objects_in(publisher, scope));
    NameMappings mappings;
    mappings.add_stored(subscriber);
    for (Problem& problem : clone::unmet_needs(publisher, subscriber, objects, clone::Roles::must_exist, mappings))
      findings.add(Severity::warning, std::move(problem));
    if (scope.everything && !is_babelfish(publisher)) has_the_same_logins(findings, publisher, subscriber);
  });
}

}  // namespace ddlrepl::cli::check
