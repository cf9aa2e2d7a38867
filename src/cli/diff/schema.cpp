#include "cli/diff/schema.hpp"

#include <algorithm>
#include <future>

#include "cli/diff/intended.hpp"
#include "cli/diff/reader.hpp"
#include "cli/diff/translation.hpp"
#include "cli/follow/share.hpp"
#include "cli/mappings.hpp"
#include "cli/partial_scope.hpp"

namespace ddlrepl::cli::diff {
namespace {

Strings unshared_keywords(Connection& publisher, Connection& subscriber) {
  const std::string keywords = "SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'";
  return subscriber.column(
      "SELECT word FROM (" + keywords + " UNION ALL SELECT unnest($1::text[])) words GROUP BY 1 HAVING count(*) = 1",
      {array_of(publisher.column(keywords))});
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

// A column that is withheld is still there, though bare.
void leave_out(const core::ObjectName& withheld, core::Schema& schema) {
  const auto object = schema.objects.find(withheld);
  if (object == schema.objects.end()) return;
  if (withheld.type == "column")
    core::leave_bare(object->second.properties);
  else
    schema.objects.erase(object);
}

// One property of an object may differ for good while others are on their way.
std::vector<Difference> in_both(const std::vector<Difference>& earlier, const std::vector<Difference>& later) {
  std::map<core::ObjectName, const Difference*> by_name;
  for (const Difference& difference : later) by_name[difference.key] = &difference;
  std::vector<Difference> both;
  for (Difference difference : earlier) {
    const auto again = by_name.find(difference.key);
    if (again == by_name.end() || again->second->kind != difference.kind) continue;
    std::erase_if(difference.changes, [&](const PropertyDifference& change) {
      return std::ranges::count(again->second->changes, change) == 0;
    });
    if (difference.kind != Difference::Kind::changed || !difference.changes.empty())
      both.push_back(std::move(difference));
  }
  return both;
}

}  // namespace

std::vector<Difference> compare_schemas(Connection& publisher, Connection& subscriber,
                                        const PublicationScope& published_scope, const IgnorePatterns& ignored) {
  const follow::Share share(publisher, subscriber);
  const auto compare_as_intended = [&](core::Schema wanted, core::Schema present) {
    share.align(wanted, present);
    std::vector<Difference> differences = compare(wanted, present);
    if (!differences.empty()) read_intentions(publisher, subscriber).remove_from(differences, wanted, present);
    return differences;
  };
  if (published_scope.is_translated)
    return compare_as_intended(read_translation(publisher, ignored), read_translated_copy(subscriber, ignored));
  const int publisher_major = publisher.major();
  Reading reading{.other_major = subscriber.major(),
                  .tracks_suspended = tracks_suspended(publisher),
                  .is_babelfish = is_babelfish(publisher) && is_babelfish(subscriber),
                  .keywords = unshared_keywords(publisher, subscriber)};
  PublicationScope scope;
  scope.everything = published_scope.everything;
  for (const std::string& name : published_scope.schemas) scope.schemas.insert(reading.respelled(name));
  for (const auto& [name, oid] : published_scope.relations) scope.relations.emplace(reading.respelled(name), oid);
  std::set<std::string> from_outside;
  for (const CatalogObject& object : needed_objects(publisher, published_scope))
    if (object.name.type != "schema" && object.name.type != "extension")
      from_outside.insert(reading.respelled(object.name.identity));
  const std::vector<CatalogObject> withheld = withheld_objects(publisher, published_scope);
  reading.wants = [&](const core::ObjectName& name, const core::SchemaObject& object, const std::string& needed) {
    const bool is_from_outside = from_outside.contains(name.identity) || from_outside.contains(object.relation);
    return (is_from_outside || scope.covers(object.schema, object.relation)) &&
           (needed.empty() || scope.covers("", needed)) &&
           !ignored.matches(name.type, name.identity, object.schema, object.relation);
  };
  tell_mappings(publisher, subscriber);
  auto published = std::async(std::launch::async, read_schema, std::ref(publisher), reading);
  reading.other_major = publisher_major;
  reading.wants = share.on_subscriber(reading.wants);
  reading.tracks_suspended = tracks_suspended(subscriber);
  core::Schema subscribed = read_schema(subscriber, reading);
  core::Schema wanted = published.get();
  for (const CatalogObject& object : withheld)
    for (core::Schema* schema : {&wanted, &subscribed})
      leave_out({.identity = reading.respelled(object.name.identity), .type = object.name.type}, *schema);
  return compare_as_intended(std::move(wanted), std::move(subscribed));
}

void take_snapshots(Connection& publisher, Connection& subscriber) {
  for (Connection* side : {&publisher, &subscriber})
    side->send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT; SAVEPOINT unlocked");
  for (Connection* side : {&publisher, &subscriber}) side->receive();
}

// DDL that is on its way shows as a difference for a moment, so only what several comparisons in a row find counts.
std::vector<Difference> compare_schemas_live(const RowComparison& comparison, PublicationScope& scope) {
  constexpr int kComparisons = 3;
  constexpr int kAttempts = 20;
  std::vector<Difference> lasting;
  for (int attempt = 1, done = 0; done == 0 || (done < kComparisons && !lasting.empty()); attempt++) {
    Connection publisher = comparison.publisher.connect();
    Connection subscriber = comparison.subscriber.connect();
    catch_up(publisher, subscriber, comparison.subscriptions, comparison.options.timeout);
    wait_for_index_builds(subscriber, comparison.options.timeout);
    try {
      take_snapshots(publisher, subscriber);
      scope = comparison.read_published(publisher);
      const std::vector<Difference> found = compare_schemas(publisher, subscriber, scope, comparison.ignored);
      if (done++ == 0) lasting = found;
      lasting = in_both(lasting, found);
    } catch (const CommandFailure& failure) {
      if (attempt >= kAttempts || !may_come_from_ddl(failure)) throw;
    }
  }
  return lasting;
}

}  // namespace ddlrepl::cli::diff
