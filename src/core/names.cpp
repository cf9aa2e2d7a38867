#include "core/names.hpp"

#include <algorithm>

namespace ddlrepl::core {

bool contains(const Strings& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool overlap(const Strings& a, const Strings& b) {
  return std::any_of(a.begin(), a.end(), [&](const std::string& name) { return contains(b, name); });
}

void add_all(Strings& to, const Strings& names) {
  for (const std::string& name : names)
    if (!contains(to, name)) to.push_back(name);
}

std::string join(const Strings& names, const std::string& separator) {
  std::string result;
  for (const std::string& name : names) {
    if (&name != &names.front()) result += separator;
    result += name;
  }
  return result;
}

Strings split(const std::string& text, const std::string& separator) {
  Strings parts;
  for (std::size_t at = 0; at < text.size(); at += parts.back().size() + separator.size())
    parts.push_back(text.substr(at, text.find(separator, at) - at));
  return parts;
}

std::pair<Strings, Strings> NameMap::names(Kind kind) const {
  std::pair<Strings, Strings> both;
  for (const auto& [there, here] : names_) {
    if (there.first != kind) continue;
    both.first.push_back(there.second);
    both.second.push_back(here);
  }
  return both;
}

}  // namespace ddlrepl::core
