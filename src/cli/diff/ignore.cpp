#include "cli/diff/ignore.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace ddlrepl::cli::diff {
namespace {

std::string without_quotes(std::string text) {
  std::erase(text, '"');
  return text;
}

}  // namespace

IgnorePatterns::IgnorePatterns(const Strings& patterns) {
  for (const std::string& pattern : patterns) {
    const std::size_t first = pattern.find_first_not_of(" \t\r\n");
    if (first == std::string::npos) continue;
    std::string& cleaned = patterns_.emplace_back();
    // Brackets stand for themselves, as in the argument type integer[].
    for (const char c : without_quotes(pattern.substr(first, pattern.find_last_not_of(" \t\r\n") - first + 1))) {
      if (c == '[' || c == '\\') cleaned += '\\';
      cleaned += c;
    }
  }
}

bool IgnorePatterns::matches_text(const std::string& text) const {
  const std::string plain = without_quotes(text);
  return std::any_of(patterns_.begin(), patterns_.end(), [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), plain.c_str(), FNM_CASEFOLD) == 0;
  });
}

bool IgnorePatterns::matches(const std::string& type, const std::string& identity, const std::string& schema,
                             const std::string& relation) const {
  if (patterns_.empty()) return false;
  const auto names = [&](const std::string& kind, const std::string& name) {
    const std::string bare = name.starts_with(schema + '.') ? name.substr(schema.size() + 1) : name;
    // A routine can be named without its arguments, and a trigger or constraint without its table.
    const std::string own = bare.substr(0, std::min(bare.find('('), bare.find(" on ")));
    const Strings forms = {name, bare, own, schema + '.' + own};
    return std::any_of(forms.begin(), forms.end(),
                       [&](const std::string& form) { return matches_text(form) || matches_text(kind + ' ' + form); });
  };
  return names(type, identity) || (!relation.empty() && names("table", relation)) ||
         (!schema.empty() && (matches_text(schema) || matches_text("schema " + schema)));
}

}  // namespace ddlrepl::cli::diff
