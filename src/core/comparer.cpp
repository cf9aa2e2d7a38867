#include "core/comparer.hpp"

#include <algorithm>
#include <set>

#include "core/printed_sql.hpp"

namespace ddlrepl::core {
namespace {

bool is_sql(const std::string& name) {
  static const Strings kNames{"definition", "query", "default", "using", "with check", "expression", "predicate"};
  return contains(kNames, name);
}

// Those lines of `these` that `others` has too.
std::string shared_lines(const std::string& these, const std::string& others, const char* separator) {
  Strings lines = split(these, "\n");
  const Strings other_lines = split(others, "\n");
  std::erase_if(lines, [&](const std::string& line) { return !contains(other_lines, line); });
  return join(lines, separator);
}

std::string sorted_options(const std::string& array) {
  Strings options;
  for (const auto& [name, value] : options_in(array)) options.push_back(name + '=' + value);
  std::ranges::sort(options);
  return join(options, ", ");
}

std::vector<PropertyDifference> changes_between(const SchemaObject& a, const SchemaObject& b,
                                                const Comparer& comparer) {
  if (!a[property::kUntouched].empty() && !b[property::kUntouched].empty()) return {};
  Properties all = a.properties;
  all.insert(b.properties.begin(), b.properties.end());
  all.erase(property::kUntouched);
  std::vector<PropertyDifference> changes;
  for (const auto& entry : all) {
    const std::string& name = entry.first;
    if (a[name] == b[name]) continue;
    // From PostgreSQL 18 on a partitioned table cannot be unlogged, which has never meant anything.
    if (name == "persistence" && !a["partition key"].empty() && comparer.publisher_major != comparer.subscriber_major)
      continue;
    // A column that one side lacks is a difference of its own, and not one of order.
    const auto value = [&](const SchemaObject& object, const SchemaObject& other) {
      if (name == property::kColumnOrder) return shared_lines(object[name], other[name], ", ");
      return name.ends_with("options") ? sorted_options(object[name]) : object[name];
    };
    PropertyDifference change{name, value(a, b), value(b, a)};
    if (!comparer.agree(name, change.publisher, change.subscriber)) changes.push_back(std::move(change));
  }
  return changes;
}

void add_unmatched(const Schema& here, const Schema& there, Difference::Kind kind, std::vector<Difference>& found) {
  std::set<std::string> relations;
  for (const auto& [key, object] : here.objects)
    if (key.identity == object.relation && !there.objects.contains(key)) relations.insert(key.identity);
  for (const auto& [key, object] : here.objects) {
    const bool implied = key.identity != object.relation && relations.contains(object.relation);
    if (!implied && !there.objects.contains(key)) found.push_back({.kind = kind, .key = key});
  }
}

}  // namespace

std::string Comparer::shared_spelling(std::string text) const {
  if (is_lenient && publisher_major != subscriber_major) std::erase(text, '"');
  return text;
}

bool Comparer::agree(const std::string& name, const std::string& publisher, const std::string& subscriber) const {
  if (publisher == subscriber) return true;
  if (is_lenient && name == property::kLabels)
    return shared_lines(subscriber, publisher, "\n") == join(split(publisher, "\n"), "\n");
  if (is_lenient && publisher_major != subscriber_major) {
    // Major versions differ in which types they record, and in whether a partition shares its parent's identity.
    if (name == property::kTypesUsed || name == property::kIdentity) return true;
    if (is_sql(name)) return publisher.empty() == subscriber.empty() && same_essence(publisher, subscriber);
  }
  if (!is_sql(name)) return shared_spelling(publisher) == shared_spelling(subscriber);
  if (publisher_major < 16 && subscriber_major >= 16) return same_sql_across_16(publisher, subscriber);
  if (publisher_major >= 16 && subscriber_major < 16) return same_sql_across_16(subscriber, publisher);
  return same_sql(publisher, subscriber);
}

std::vector<Difference> compare(const Schema& publisher, const Schema& subscriber) {
  std::vector<Difference> differences;
  add_unmatched(publisher, subscriber, Difference::Kind::missing, differences);
  add_unmatched(subscriber, publisher, Difference::Kind::extra, differences);
  for (const auto& [key, object] : publisher.objects) {
    const auto other = subscriber.objects.find(key);
    if (other == subscriber.objects.end()) continue;
    auto changes = changes_between(object, other->second, {publisher.major, subscriber.major});
    if (!changes.empty()) differences.push_back({Difference::Kind::changed, key, std::move(changes)});
  }
  std::ranges::sort(differences, {}, &Difference::key);
  return differences;
}

}  // namespace ddlrepl::core
