#include "core/event.hpp"

#include "core/json.hpp"

namespace ddlrepl::core {
namespace {

// `field` gives the address of one member, and can be called only for the kinds that have it.
template <class T, class Field>
const T& field_or_empty(const Body& body, Field field) {
  static const T empty{};
  return *std::visit(
      [&](const auto& kind) -> const T* {
        if constexpr (requires { field(kind); }) return field(kind);
        return &empty;
      },
      body);
}

}  // namespace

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

std::string DatabaseChange::sql(const std::string& database, const std::string& quoted_role) const {
  if (verb == Verb::give) return "ALTER DATABASE " + database + " OWNER TO " + quoted_role;
  const std::string what = join(privileges, ", ") + " ON DATABASE " + database;
  const std::string grantee = role.empty() ? "PUBLIC" : quoted_role;
  if (verb == Verb::grant) return "GRANT " + what + " TO " + grantee + (grant_option ? " WITH GRANT OPTION" : "");
  return (grant_option ? "REVOKE GRANT OPTION FOR " : "REVOKE ") + what + " FROM " + grantee + " CASCADE";
}

const std::vector<Command>& Context::steps() const {
  return field_or_empty<std::vector<Command>>(body, [](auto& kind) -> decltype(&kind.steps) { return &kind.steps; });
}

const std::vector<Object>& Context::objects() const {
  return field_or_empty<std::vector<Object>>(body, [](auto& kind) -> decltype(&kind.objects) { return &kind.objects; });
}

const std::vector<TableChange>& Context::tables() const {
  return field_or_empty<std::vector<TableChange>>(body,
                                                  [](auto& kind) -> decltype(&kind.tables) { return &kind.tables; });
}

const Strings& Context::new_schemas() const {
  return field_or_empty<Strings>(body, [](auto& kind) -> decltype(&kind.new_schemas) { return &kind.new_schemas; });
}

const ExtensionVersions& Context::extensions() const {
  return field_or_empty<ExtensionVersions>(body,
                                           [](auto& kind) -> decltype(&kind.extensions) { return &kind.extensions; });
}

void Context::set_tables(std::vector<TableChange> tables) {
  std::visit(
      [&](auto& kind) {
        if constexpr (requires { kind.tables; }) kind.tables = std::move(tables);
      },
      body);
}

bool Event::is_bookkeeping() const {
  return context.as<SchemaChange>() == nullptr && context.as<RoleChange>() == nullptr &&
         context.as<ScriptStart>() == nullptr && context.as<DatabaseChange>() == nullptr;
}

std::string Event::summary() const {
  const std::string subject = context.objects().empty() ? "" : " on " + context.objects().front().identity;
  return "event " + std::to_string(id) + " (" + command_tag + subject + ")";
}

}  // namespace ddlrepl::core
