#include "cli/mappings.hpp"

#include <algorithm>

#include "cli/scope.hpp"

namespace ddlrepl::cli {
namespace {

using Kind = NameMappings::Kind;

const Strings kWords{"role", "tablespace", "schema"};  // in the order of Kind

const std::string& word_for(Kind kind) { return kWords.at(static_cast<std::size_t>(kind)); }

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
    add(static_cast<Kind>(std::ranges::find(kWords, row[0]) - kWords.begin()), row[1], row[2]);
}

void NameMappings::add_given(Connection& subscriber, const CommandOptions& options) {
  for (const std::string& given : options.map_schemas) {
    const ResultRow pair = read_pair(subscriber, Kind::schema, given);
    const auto is_reserved = [](const std::string& name) {
      return name.starts_with("pg_") || name == "ddlrepl" || name == "information_schema";
    };
    if (std::ranges::any_of(pair, is_reserved))
      fail({.text = "--map-schema cannot take " + in_quotes(given), .hint = "Name schemas of the application's."});
    if (pair[0] != pair[1]) add(Kind::schema, pair[0], pair[1]);
  }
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

void NameMappings::store_for_follower(Connection& subscriber, const std::string& id) const {
  for (const auto& [there, here] : names_)
    subscriber.query(
        "INSERT INTO ddlrepl.follower_mappings VALUES ($1, $2, $3, $4) "
        "ON CONFLICT (follower, kind, publisher_name) DO UPDATE SET local_name = $4",
        {id, word_for(there.first), there.second, here});
}

void NameMappings::use_in(Connection& subscriber) const {
  if (empty()) return;
  store(subscriber);
  subscriber.query("LOAD 'ddlrepl'; SET ddlrepl.map_names = on");
}

void NameMappings::store(Connection& subscriber) const {
  if (!empty()) subscriber.query("CREATE EXTENSION IF NOT EXISTS ddlrepl");
  for (const auto& [there, here] : names_)
    subscriber.query("SELECT ddlrepl.map_" + word_for(there.first) + "(quote_ident($1), quote_ident($2))",
                     {there.second, here});
}

}  // namespace ddlrepl::cli
