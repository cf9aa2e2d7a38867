#include "cli/diff/schema.hpp"

#include <algorithm>

#include "cli/catch_up.hpp"
#include "cli/diff/intended.hpp"
#include "cli/diff/kinds.hpp"
#include "cli/diff/translation.hpp"
#include "cli/mappings.hpp"

namespace ddlrepl::cli::diff {
namespace {

// A name such as json is printed in quotes, and the type of that name without its schema, only by the versions in which
// it is a keyword.
Strings unshared_keywords(Connection& publisher, Connection& subscriber) {
  const std::string keywords = "SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'";
  return subscriber.column(
      "SELECT word FROM (" + keywords + " UNION ALL SELECT unnest($1::text[])) words GROUP BY 1 HAVING count(*) = 1",
      {array_of(publisher.column(keywords))});
}

std::string unquoted(std::string text, const Strings& words) {
  for (const std::string& word : words) {
    for (std::size_t at = 0; (at = text.find(in_quotes(word), at)) != std::string::npos;) {
      text.replace(at, word.size() + 2, word);
    }
    const std::string schema = "pg_catalog.";
    for (std::size_t at = 0; (at = text.find(schema + word, at)) != std::string::npos;) text.erase(at, schema.size());
  }
  return text;
}

void add_objects(Connection& connection, const PublicationScope& scope, const Strings& keywords,
                 const IgnorePatterns& ignored, DatabaseObjects& catalog) {
  Strings headings;
  for (ResultRow& row : connection.receive(&headings)) {
    for (std::string& field : row) {
      if (field.find('"') != std::string::npos || field.find("pg_catalog.") != std::string::npos)
        field = unquoted(field, keywords);
    }
    const std::string& needed = row[4];
    if (!scope.covers(row[2], row[3]) || !(needed.empty() || scope.covers("", needed))) continue;
    if (ignored.matches(row[0], row[1], row[2], row[3])) continue;
    ComparedObject& object = catalog.objects[{row[1], row[0]}];
    object.schema = row[2];
    object.relation = row[3];
    for (std::size_t i = kFixedColumns; i < row.size(); i++) {
      if (!row[i].empty()) object.properties.emplace(headings[i], row[i]);
    }
  }
}

// The publisher's queries then give the subscriber's names. The database's own tablespace has no name in them.
void tell_mappings(Connection& publisher, Connection& subscriber) {
  NameMappings mappings;
  mappings.add_stored(subscriber);
  const auto tell = [&](const char* setting, const std::pair<Strings, Strings>& names) {
    publisher.query("SELECT set_config($1, jsonb_object($2::text[], $3::text[])::text, true)",
                    {setting, array_of(names.first), array_of(names.second)});
  };
  tell(kRoleNames, mappings.names(NameMappings::Kind::role));
  auto tablespaces = mappings.names(NameMappings::Kind::tablespace);
  std::ranges::replace(tablespaces.second, subscriber.value(kTablespaceOfDatabase), std::string());
  tell(kTablespaceNames, tablespaces);
}

IntendedDifferences read_intentions(Connection& publisher, Connection& subscriber) {
  IntendedDifferences intended;
  if (!has_ddlrepl_table(subscriber, "rules")) return intended;
  Strings subscriptions;
  for (const SubscriptionLink& link : find_subscriptions(publisher, subscriber, {})) subscriptions.push_back(link.name);
  for (const ResultRow& row :
       subscriber.query("SELECT command_tag, object FROM ddlrepl.rules WHERE action = 'skip' AND "
                        "(subscription IS NULL OR subscription = ANY ($1))",
                        {array_of(subscriptions)}))
    intended.skipping_rules.push_back(
        {.skips = true, .command_tag = row[0], .object = core::ObjectPattern::parse(row[1])});
  for (const ResultRow& row : subscriber.query("SELECT identity, type FROM ddlrepl.skipped_objects"))
    intended.skipped_objects.push_back({.identity = row[0], .type = row[1]});
  return intended;
}

}  // namespace

std::vector<Difference> compare_schemas(Connection& publisher, Connection& subscriber,
                                        const PublicationScope& published_scope, const IgnorePatterns& ignored) {
  if (published_scope.is_translated) {
    const DatabaseObjects wanted = read_translation(publisher, ignored);
    const DatabaseObjects present = read_translated_copy(subscriber, ignored);
    std::vector<Difference> differences = compare(wanted, present);
    if (!differences.empty()) read_intentions(publisher, subscriber).remove_from(differences, wanted, present);
    return differences;
  }
  const Strings keywords = unshared_keywords(publisher, subscriber);
  PublicationScope scope;
  scope.everything = published_scope.everything;
  for (const std::string& name : published_scope.schemas) scope.schemas.insert(unquoted(name, keywords));
  for (const auto& [name, oid] : published_scope.relations) scope.relations.emplace(unquoted(name, keywords), oid);

  const ServerVersions versions{.oldest = std::min(publisher.major(), subscriber.major()),
                                .same = publisher.major() == subscriber.major(),
                                .babelfish = is_babelfish(publisher) && is_babelfish(subscriber)};
  tell_mappings(publisher, subscriber);
  DatabaseObjects published{.major = publisher.major()};
  DatabaseObjects subscribed{.major = subscriber.major()};
  const Strings publisher_queries = object_queries(versions, tracks_suspended(publisher));
  const Strings subscriber_queries = object_queries(versions, tracks_suspended(subscriber));
  for (std::size_t i = 0; i < publisher_queries.size(); i++) {
    publisher.send(publisher_queries[i]);
    subscriber.send(subscriber_queries[i]);
    add_objects(publisher, scope, keywords, ignored, published);
    add_objects(subscriber, scope, keywords, ignored, subscribed);
  }
  std::vector<Difference> differences = compare(published, subscribed);
  if (!differences.empty()) read_intentions(publisher, subscriber).remove_from(differences, published, subscribed);
  return differences;
}

}  // namespace ddlrepl::cli::diff
