#include "core/rules.hpp"

#include <algorithm>
#include <utility>

namespace ddlrepl::core {
namespace {

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

bool take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

// Takes a name off the front, and returns the pieces between its stars. The result is empty if there is no name.
Strings take_name(std::string_view& text) {
  skip_blanks(text);
  Strings pieces{""};
  bool quoted = false;
  while (!text.empty() && (quoted || !(is_blank(text.front()) ||
                                       std::string_view(".,(").find(text.front()) != std::string_view::npos))) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == '"' && !(quoted && take(text, '"')))
      quoted = !quoted;
    else if (c == '*' && !quoted)
      pieces.emplace_back();
    else
      pieces.back() += !quoted && c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  skip_blanks(text);
  return quoted || pieces == Strings{""} ? Strings() : pieces;
}

bool fits(const Strings& pieces, std::string_view name) {
  if (pieces.size() == 1) return name == pieces.front();
  if (!name.starts_with(pieces.front())) return false;
  name.remove_prefix(pieces.front().size());
  for (std::size_t i = 1; i + 1 < pieces.size(); i++) {
    const std::size_t at = name.find(pieces[i]);
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + pieces[i].size());
  }
  return name.ends_with(pieces.back());
}

enum class Reach { none, some, all };

Reach reach_of(const Rule& rule, const Event& event) {
  if (!rule.command_tag.empty() && rule.command_tag != event.command_tag) return Reach::none;
  if (!rule.object) return Reach::all;
  const auto& objects = event.context.objects();
  const auto count = std::ranges::count_if(objects, [&](const Object& object) { return rule.object->matches(object); });
  return count == 0 ? Reach::none : count == std::ssize(objects) ? Reach::all : Reach::some;
}

}  // namespace

std::optional<ObjectPattern> ObjectPattern::parse(std::string_view text) {
  ObjectPattern pattern;
  pattern.name_ = take_name(text);
  if (take(text, '.')) pattern.schema_ = std::exchange(pattern.name_, take_name(text));
  if (!text.empty() || pattern.schema_.empty() || pattern.name_.empty()) return std::nullopt;
  return pattern;
}

bool ObjectPattern::matches(const Object& object) const {
  return fits(schema_, object.schema) &&
         (fits(name_, own_name(object)) || (!object.table.empty() && fits(name_, object.table)));
}

Verdict judge(const Event& event, std::span<const Rule> rules) {
  if (event.is_bookkeeping()) return {};
  std::vector<const Rule*> partial;
  const Rule* whole = nullptr;
  for (const Rule& rule : rules) {
    const Reach reach = reach_of(rule, event);
    if (reach != Reach::none && !rule.skips) return {Verdict::Kind::stop, rule.id};
    if (reach == Reach::some) partial.push_back(&rule);
    if (reach == Reach::all && whole == nullptr) whole = &rule;
  }
  if (whole != nullptr) return {Verdict::Kind::skip, whole->id};
  if (partial.empty()) return {};
  const bool together = std::ranges::all_of(event.context.objects(), [&](const Object& object) {
    return std::ranges::any_of(partial,
                               [&](const Rule* rule) { return rule->object && rule->object->matches(object); });
  });
  return {together ? Verdict::Kind::skip : Verdict::Kind::stop_for_part, partial.front()->id};
}

std::string normal_words(std::string_view text) {
  std::string words;
  for (skip_blanks(text); !text.empty(); skip_blanks(text)) {
    if (!words.empty()) words += ' ';
    for (; !text.empty() && !is_blank(text.front()); text.remove_prefix(1))
      words += text.front() >= 'a' && text.front() <= 'z' ? static_cast<char>(text.front() - 'a' + 'A') : text.front();
  }
  return words;
}

// An identity begins with the name, as in "audit on public.orders", or with the schema, as in "public.f(integer)".
std::string own_name(const Object& object) {
  std::string_view identity = object.identity;
  Strings name = take_name(identity);
  if (take(identity, '.')) name = take_name(identity);
  return join(name, "*");
}

}  // namespace ddlrepl::core
