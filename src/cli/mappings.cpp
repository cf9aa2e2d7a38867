#include "cli/mappings.hpp"

#include "cli/scope.hpp"

namespace ddlrepl::cli {
namespace {

using Kind = NameMappings::Kind;

std::string word_for(Kind kind) { return kind == Kind::role ? "role" : "tablespace"; }

// Reads FROM=TO, where each name is written as in SQL.
ResultRow read_pair(Connection& subscriber, Kind kind, const std::string& given) {
  std::vector<ResultRow> found;
  try {
    found = subscriber.query(R"(
      SELECT there[1]::name, here[1]::name
      FROM regexp_match($1, '^((?:"[^"]*"|[^"=])+)=(.+)$') halves, parse_ident(halves[1]) there, parse_ident(halves[2]) here
      WHERE cardinality(there) = 1 AND cardinality(here) = 1)",
                             {given});
  } catch (const CommandFailure& failure) {
    if (failure.first().sqlstate != "22023") throw;
  }
  if (found.empty())
    fail({.text = "--map-" + word_for(kind) + " cannot take " + in_quotes(given),
          .hint = "Write FROM=TO, with the publisher's name first, and both names as in SQL."});
  return found.front();
}

}  // namespace

void NameMappings::add_stored(Connection& subscriber) {
  if (!has_ddlrepl_table(subscriber, "mappings")) return;
  for (const ResultRow& row : subscriber.query("SELECT kind, publisher_name, local_name FROM ddlrepl.mappings"))
    add(row[0] == "role" ? Kind::role : Kind::tablespace, row[1], row[2]);
}

void NameMappings::add_given(Connection& subscriber, const CommandOptions& options) {
  for (const Kind kind : {Kind::role, Kind::tablespace}) {
    const Strings present =
        subscriber.column(kind == Kind::role ? "SELECT rolname FROM pg_roles" : "SELECT spcname FROM pg_tablespace");
    for (const std::string& given : kind == Kind::role ? options.map_roles : options.map_tablespaces) {
      const ResultRow pair = read_pair(subscriber, kind, given);
      if (!core::contains(present, pair[1]))
        fail({.text = word_for(kind) + ' ' + in_quotes(pair[1]) + " is missing on the subscriber",
              .hint = "Create it there.  In --map-" + word_for(kind) + ", the publisher's name comes first."});
      add(kind, pair[0], pair[1]);
    }
  }
}

std::string NameMappings::role_expression(const Connection& publisher, const std::string& oid) const {
  std::string name = "pg_get_userbyid(" + oid + ")::text";
  const auto [there, here] = names(Kind::role);
  if (there.empty()) return name;
  return "coalesce((" + publisher.literal(array_of(here)) + "::text[])[array_position(" +
         publisher.literal(array_of(there)) + "::text[], " + name + " COLLATE \"default\")], " + name + ")";
}

void NameMappings::store(Connection& subscriber) const {
  for (const auto& [there, here] : names_)
    subscriber.query("SELECT ddlrepl.map_" + word_for(there.first) + "(quote_ident($1), quote_ident($2))",
                     {there.second, here});
}

}  // namespace ddlrepl::cli
