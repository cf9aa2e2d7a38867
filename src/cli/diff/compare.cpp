#include "cli/diff/compare.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "cli/diff/sql_text.hpp"
#include "cli/failure.hpp"
#include "core/names.hpp"
#include "cli/json.hpp"

namespace ddlrepl::cli::diff {
namespace {

using Kind = Difference::Kind;

core::Strings lines_of(const std::string& text) {
  core::Strings lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string shared_columns(const std::string& these, const std::string& others) {
  core::Strings shared;
  const core::Strings other = lines_of(others);
  for (const std::string& name : lines_of(these)) {
    if (core::contains(other, name)) shared.push_back(name);
  }
  return core::join(shared, ", ");
}

bool same(const PropertyDifference& change, int publisher_major, int subscriber_major) {
  static const std::set<std::string> printed_sql = {"definition", "query", "default", "using", "with check"};
  const std::string& a = change.publisher;
  const std::string& b = change.subscriber;
  if (a == b || printed_sql.count(change.property) == 0) return a == b;
  if (publisher_major < 16 && subscriber_major >= 16) return same_sql_across_16(a, b);
  if (publisher_major >= 16 && subscriber_major < 16) return same_sql_across_16(b, a);
  return same_sql(a, b);
}

std::vector<PropertyDifference> changes_between(const ComparedObject& a, const ComparedObject& b, int major_a,
                                                int major_b) {
  std::map<std::string, PropertyDifference> all;
  for (const auto& [name, value] : a.properties) all[name].publisher = value;
  for (const auto& [name, value] : b.properties) all[name].subscriber = value;
  if (!all[kUntouched].publisher.empty() && !all[kUntouched].subscriber.empty()) return {};
  all.erase(kUntouched);
  std::vector<PropertyDifference> changes;
  for (auto& [name, change] : all) {
    change.property = name;
    if (name == kColumnOrder) {
      change = {.property = name,
                .publisher = shared_columns(change.publisher, change.subscriber),
                .subscriber = shared_columns(change.subscriber, change.publisher)};
    }
    if (!same(change, major_a, major_b)) changes.push_back(change);
  }
  return changes;
}

void add_unmatched(const DatabaseObjects& here, const DatabaseObjects& there, Kind kind,
                   std::vector<Difference>& differences) {
  std::set<std::string> relations;
  for (const auto& [key, object] : here.objects) {
    if (key.identity == object.relation && there.objects.count(key) == 0) relations.insert(key.identity);
  }
  for (const auto& [key, object] : here.objects) {
    const bool implied = key.identity != object.relation && relations.count(object.relation) != 0;
    if (!implied && there.objects.count(key) == 0) differences.push_back({.kind = kind, .key = key});
  }
}

std::string indented(const std::string& value) {
  return value.empty() ? "(none)" : core::join(lines_of(value), "\n" + std::string(16, ' '));
}

}  // namespace

std::vector<Difference> compare(const DatabaseObjects& publisher, const DatabaseObjects& subscriber) {
  std::vector<Difference> differences;
  add_unmatched(publisher, subscriber, Kind::missing, differences);
  add_unmatched(subscriber, publisher, Kind::extra, differences);
  for (const auto& [key, object] : publisher.objects) {
    const auto other = subscriber.objects.find(key);
    if (other == subscriber.objects.end()) continue;
    std::vector<PropertyDifference> changes = changes_between(object, other->second, publisher.major, subscriber.major);
    if (!changes.empty()) differences.push_back({.kind = Kind::changed, .key = key, .changes = std::move(changes)});
  }
  std::sort(differences.begin(), differences.end(),
            [](const Difference& a, const Difference& b) { return a.key < b.key; });
  return differences;
}

std::string as_text(const std::vector<Difference>& differences) {
  constexpr const char* kVerdicts[] = {"only on the publisher", "only on the subscriber", "differs", "rows differ"};
  std::string out;
  for (const Difference& difference : differences) {
    out += difference.key.type + ' ' + difference.key.identity + ": " + kVerdicts[static_cast<int>(difference.kind)];
    for (const PropertyDifference& change : difference.changes) {
      out += "\n  " + change.property + "\n    publisher:  " + indented(change.publisher) +
             "\n    subscriber: " + indented(change.subscriber);
    }
    out += '\n';
  }
  return out + (differences.empty() ? "no differences" : counted(differences.size(), "difference")) + '\n';
}

std::string as_json(const std::vector<Difference>& differences) {
  constexpr const char* kKinds[] = {"missing", "extra", "changed", "rows"};
  std::string out = std::string("{\"equal\": ") + (differences.empty() ? "true" : "false") + ", \"differences\": [";
  for (const Difference& difference : differences) {
    out += out.back() == '[' ? "\n  {" : ",\n  {";
    append_json_member(out, "kind", kKinds[static_cast<int>(difference.kind)]);
    append_json_member(out, "type", difference.key.type);
    append_json_member(out, "identity", difference.key.identity);
    out += ", \"changes\": [";
    for (const PropertyDifference& change : difference.changes) {
      out += out.back() == '[' ? "{" : ", {";
      append_json_member(out, "property", change.property);
      append_json_member(out, "publisher", change.publisher);
      append_json_member(out, "subscriber", change.subscriber);
      out += '}';
    }
    out += "]}";
  }
  return out + (differences.empty() ? "]}\n" : "\n]}\n");
}

}  // namespace ddlrepl::cli::diff
