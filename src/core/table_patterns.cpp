#include "core/table_patterns.hpp"

#include <algorithm>

namespace ddlrepl::core {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

void skip_blanks(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size())); }

bool take(std::string_view& text, char c) {
  if (text.empty() || text.front() != c) return false;
  text.remove_prefix(1);
  return true;
}

// Takes a name, or a star, which leaves `name` unset.
bool take_name(std::string_view& text, std::optional<std::string>& name) {
  if (take(text, '*')) return true;
  name.emplace();
  while (!text.empty() && std::string_view(".,*").find(text.front()) == std::string_view::npos &&
         kBlanks.find(text.front()) == std::string_view::npos) {
    if (take(text, '\\') && text.empty()) return false;
    *name += text.front();
    text.remove_prefix(1);
  }
  return !name->empty();
}

}  // namespace

std::optional<TablePatterns> TablePatterns::parse(std::string_view text) {
  TablePatterns list;
  do {
    Pattern& pattern = list.patterns_.emplace_back();
    skip_blanks(text);
    if (!take_name(text, pattern.schema) || !take(text, '.') || !take_name(text, pattern.table)) return std::nullopt;
    skip_blanks(text);
  } while (take(text, ','));
  if (!text.empty()) return std::nullopt;
  return list;
}

bool TablePatterns::contains(const std::string& schema, const std::string& table) const {
  return std::any_of(patterns_.begin(), patterns_.end(), [&](const Pattern& pattern) {
    return (!pattern.schema || *pattern.schema == schema) && (!pattern.table || *pattern.table == table);
  });
}

}  // namespace ddlrepl::core
