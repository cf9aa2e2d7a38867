#include "core/copies.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

namespace ddlrepl::core {
namespace {

constexpr std::size_t kTokenLength = 16;

std::string key_of(const Event& event) {
  return std::to_string(event.id) + ' ' + event.origin + ' ' + std::to_string(event.happened_at);
}

// Both lists are parts of one list, and each keeps its order.
template <class Item, class Key, class Combine>
void unite_lists(std::vector<Item>& items, const std::vector<Item>& others, Key key, Combine combine) {
  auto next = items.begin();
  for (const Item& other : others) {
    const auto is_same = [&](const Item& item) { return key(item) == key(other); };
    auto same = std::find_if(next, items.end(), is_same);
    if (same == items.end())
      same = items.insert(next, other);
    else
      combine(*same, other);
    next = same + 1;
  }
}

template <class Item, class Key>
void unite_lists(std::vector<Item>& items, const std::vector<Item>& others, Key key) {
  unite_lists(items, others, key, [](Item&, const Item&) {});
}

void unite(std::vector<Object>& objects, const std::vector<Object>& others) {
  unite_lists(objects, others, [](const Object& one) { return std::tie(one.action, one.type, one.identity); });
}

void unite(std::vector<TableChange>& tables, const std::vector<TableChange>& others) {
  const auto combine = [](TableChange& table, const TableChange& other) {
    for (auto names : {&TableChange::covered_by, &TableChange::published_by, &TableChange::entering,
                       &TableChange::leaving, &TableChange::definition, &TableChange::ties})
      add_all(table.*names, other.*names);
    table.column_lists.insert(other.column_lists.begin(), other.column_lists.end());
  };
  unite_lists(
      tables, others, [](const TableChange& table) -> const QualifiedName& { return table.name; }, combine);
}

void unite(Resolution& resolution, const Resolution& other) {
  if (resolution.objects && other.objects) {
    std::set<std::string> keys(resolution.objects->begin(), resolution.objects->end());
    keys.insert(other.objects->begin(), other.objects->end());
    resolution.objects.emplace(keys.begin(), keys.end());
  }
  unite_lists(
      resolution.names, other.names, [](const FoundName& one) { return std::tie(one.kind, one.schema, one.name); },
      [](FoundName& name, const FoundName& same) { add_all(name.identities, same.identities); });
  unite_lists(resolution.still_attached, other.still_attached, [](const QualifiedName& name) { return name; });
}

void unite(SchemaChange& change, const SchemaChange& other) {
  unite(change.objects, other.objects);
  unite(change.tables, other.tables);
  unite(change.resolution, other.resolution);
  add_all(change.new_schemas, other.new_schemas);
  if (!change.outcome || !other.outcome) return;
  unite_lists(change.outcome->objects, other.outcome->objects,
              [](const ObjectOutcome& one) { return std::tie(one.type, one.identity); });
  add_all(change.outcome->dropped, other.outcome->dropped);
}

void unite(ScriptEnd& end, const ScriptEnd& other) {
  unite(end.objects, other.objects);
  unite(end.tables, other.tables);
}

void unite(TableUpdate& update, const TableUpdate& other) {
  unite(update.tables, other.tables);
  add_all(update.new_schemas, other.new_schemas);
}

void unite(RowsEnd& end, const RowsEnd& other) {
  end.checksums.insert(end.checksums.end(), other.checksums.begin(), other.checksums.end());
}

void unite(SequencePositions& positions, const SequencePositions& other) {
  unite_lists(positions.sequences, other.sequences,
              [](const Sequence& one) -> const QualifiedName& { return one.name; });
}

// One of the publications may carry passwords, and the other not.
void unite(RoleChange& change, const RoleChange& other) {
  const auto length = [](const RoleChange& one) {
    std::size_t sum = 0;
    for (const Command& step : one.steps) sum += step.sql.size();
    return sum;
  };
  if (length(other) > length(change)) change.steps = other.steps;
}

template <class OtherKind>
void unite(OtherKind&, const OtherKind&) {}

}  // namespace

// This is the hash FNV-1a.
std::string token_of(const std::string& publication) {
  unsigned long long hash = 0xcbf29ce484222325;
  for (const unsigned char byte : publication) hash = (hash ^ byte) * 0x100000001b3;
  char digits[kTokenLength + 1];
  std::snprintf(digits, sizeof digits, "%016llx", hash);
  return digits;
}

void recognize_copy(Event& event) {
  if (event.origin.find(':') != kTokenLength) return;
  event.copy_for = event.origin.substr(0, kTokenLength);
  event.origin.erase(0, kTokenLength + 1);
}

void unite(Event& copy, const Event& other) {
  // Only a copy of the whole statement has its text and its outcome.
  if (copy.context.publications.empty() && !other.context.publications.empty())
    return unite(copy, std::exchange(copy, other));
  Context& context = copy.context;
  if (context.publications.empty() && copy.ddl_text != other.ddl_text) copy.ddl_text += "; " + other.ddl_text;
  add_all(context.publications, other.context.publications);
  for (std::size_t i = 0; i < std::min(context.parts.size(), other.context.parts.size()); i++) {
    const Part& part = other.context.parts[i];
    if (context.parts[i].publications.empty()) context.parts[i].steps = part.steps;
    add_all(context.parts[i].publications, part.publications);
  }
  std::visit(
      [&]<class Kind>(Kind& body) {
        if (const Kind* same = other.context.as<Kind>()) unite(body, *same);
      },
      context.body);
}

bool CopyCollector::completes(Event& event, const Strings& tokens) {
  if (event.copy_for.empty()) {
    last_original_ = key_of(event);
    return true;
  }
  if (key_of(event) == last_original_ || !contains(tokens, event.copy_for)) return false;
  const bool is_last = !overlap(std::exchange(event.context.later_copies, {}), tokens);
  if (std::optional<Event> earlier = std::exchange(waiting_, std::nullopt);
      earlier && key_of(*earlier) == key_of(event) && earlier->copy_for != event.copy_for) {
    unite(*earlier, event);
    event = std::move(*earlier);
  }
  if (!is_last) waiting_ = event;
  return is_last;
}

}  // namespace ddlrepl::core
