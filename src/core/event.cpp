#include "core/event.hpp"

#include "core/context_json.hpp"

namespace ddlrepl::core {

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
