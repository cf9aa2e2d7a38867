#include "core/event.hpp"

#include <algorithm>

#include "core/context_json.hpp"

namespace ddlrepl::core {

bool contains(const Names& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool overlap(const Names& a, const Names& b) {
  return std::any_of(a.begin(), a.end(), [&](const std::string& name) { return contains(b, name); });
}

void add_all(Names& to, const Names& names) {
  for (const std::string& name : names)
    if (!contains(to, name)) to.push_back(name);
}

std::string join(const Names& names, const std::string& separator) {
  std::string result;
  for (const std::string& name : names) {
    if (&name != &names.front()) result += separator;
    result += name;
  }
  return result;
}

const char* to_string(Dialect dialect) {
  return dialect == Dialect::postgres ? "postgres" : dialect == Dialect::pg_tsql ? "pg-tsql" : "tds";
}

Dialect parse_dialect(const std::string& text) {
  for (Dialect dialect : {Dialect::postgres, Dialect::pg_tsql, Dialect::tds})
    if (text == to_string(dialect)) return dialect;
  throw Malformed("unknown dialect \"" + text + '"');
}

const char* to_string(Action action) {
  return action == Action::created ? "created" : action == Action::changed ? "changed" : "dropped";
}

std::string Event::summary() const {
  const std::string subject = context.objects.empty() ? "" : " on " + context.objects.front().identity;
  return "event " + std::to_string(id) + " (" + command_tag + subject + ")";
}

}  // namespace ddlrepl::core
