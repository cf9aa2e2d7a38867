#include "cli/follow/statement_settings.hpp"

#include <utility>

#include "cli/follow/sql_words.hpp"
#include "core/settings.hpp"

namespace ddlrepl::cli::follow {
namespace {

std::string path_for(const core::Event& event, core::Language language) {
  return language == core::Language::qualified ? "pg_catalog" : event.search_path;
}

// The follower's session depends on these, or may not set them.
bool stays_as_it_is(const std::string& name) {
  return core::contains({"role", "session_authorization", "client_encoding", "allow_system_table_mods"}, name);
}

}  // namespace

bool has_conforming_strings(const core::Event& event) {
  const auto found = event.context.settings.find("standard_conforming_strings");
  return found == event.context.settings.end() || found->second != "off";
}

StatementSettings::StatementSettings(Session& session) : session_(session) {
  Strings names{"search_path", "row_security"};
  for (const core::Setting& known : core::kSettings)
    if (!stays_as_it_is(known.name)) names.emplace_back(known.name);
  for (const ResultRow& row :
       session.ask("SELECT name, current_setting(name) FROM pg_settings WHERE name = ANY ($1)", {array_of(names)}))
    own_[row[0]] = row[1];
}

// This has to work under any search path, and with any way of reading strings.
void StatementSettings::set(const std::map<std::string, std::string>& values) {
  Strings calls;
  for (const auto& [name, value] : values)
    calls.push_back("pg_catalog.set_config(" + quoted_string(name) + ", " + quoted_string(value) + ", false)");
  for (const std::string& name : std::exchange(others_, {}))
    calls.push_back("pg_catalog.set_config(" + quoted_string(name) + ", NULL, false)");
  session_.queue("SELECT " + core::join(calls, ", "));
}

void StatementSettings::apply(const core::Event& event, core::Language language) {
  const bool is_qualified = language == core::Language::qualified;
  std::map<std::string, std::string> listed = event.context.settings;
  std::map<std::string, std::string> wanted{{"search_path", path_for(event, language)}, {"row_security", "on"}};
  for (const core::Setting& known : core::kSettings) {
    const auto given = listed.extract(known.name);
    if (own_.contains(known.name)) wanted[known.name] = given ? given.mapped() : known.implied;
  }
  if (is_qualified) wanted["default_tablespace"] = "";
  std::erase_if(wanted, [&](const auto& one) { return own_.at(one.first) == one.second; });
  Strings others;
  for (const auto& [name, value] : listed) {
    if (is_qualified || stays_as_it_is(name) || name == "session_replication_role") continue;
    wanted[name] = value;
    if (!own_.contains(name)) others.push_back(name);
  }
  set(wanted);
  others_ = std::move(others);
}

void StatementSettings::restore() { set(own_); }

std::string StatementSettings::find_relation(const core::Event& event, core::Language language,
                                             const std::string& name) {
  set({{"search_path", path_for(event, language)}});
  std::string oid = session_.direct().value("SELECT pg_catalog.to_regclass($1)::pg_catalog.oid", {name});
  set({{"search_path", own_.at("search_path")}});
  return oid;
}

}  // namespace ddlrepl::cli::follow
