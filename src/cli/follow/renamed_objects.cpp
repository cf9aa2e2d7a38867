#include "cli/follow/renamer.hpp"

#include <algorithm>

namespace ddlrepl::cli::follow {
namespace {

// These hold a user's own words, and no names.
bool is_free_text(const std::string& property) {
  return core::contains({"source", "comment", core::property::kLabels, "library", "schema"}, property) ||
         property.ends_with("options") || property.starts_with("setting ");
}

}  // namespace

// A type and an identity, such as "table sales.orders".
std::string Renamer::label(const std::string& text) const {
  const std::string head = "schema ";
  return text.starts_with(head) ? head + identity("schema", text.substr(head.size())) : identity(text);
}

void Renamer::rename(core::Properties& properties) const {
  for (auto& [name, value] : properties) {
    if (name == "setting search_path") value = search_path(value);
    if (is_free_text(name)) continue;
    Edits edits;
    const bool has_aliases = core::contains({"definition", "query", "using", "with check"}, name);
    add_qualified_names(SqlWords(value), has_aliases, edits);
    value = core::edited(value, edits);
  }
}

void Renamer::rename(core::Outcome& outcome) const {
  for (std::string& dropped : outcome.dropped) dropped = label(dropped);
  for (core::ObjectOutcome& one : outcome.objects) {
    one.identity = identity(one.type, one.identity);
    for (std::string& argument : one.arguments) argument = identity(argument);
    core::Strings& parts = one.names;
    // The name of an operator class or family comes after that of its index method.
    const std::size_t first = one.type.starts_with("operator ") ? 1 : 0;
    if (parts.size() > first + 1) parts[first] = object({parts[first], parts[first + 1]}).schema;
    if (parts.size() == 1) parts[0] = one.type == "schema" ? schema(parts[0]) : identity(parts[0]);
    const auto rename_state = [&](core::State& state) {
      rename(state.changed);
      rename(state.kept);
    };
    rename_state(one.state);
    for (auto& column : one.columns) rename_state(column.second);
  }
}

void Renamer::rename(core::SchemaChange& change) const {
  for (std::string& name : change.needed_schemas) name = schema(name);
  if (change.outcome) rename(*change.outcome);
  if (change.view_digest) change.view_digest->view = object(change.view_digest->view);
  if (change.resolution.objects)
    for (std::string& key : *change.resolution.objects) key = label(key);
  for (core::FoundName& found : change.resolution.names) {
    found.schema = object({found.schema, found.name}).schema;
    for (std::string& one : found.identities) one = identity(one);
  }
}

core::Event Renamer::event(core::Event there) const {
  core::Event here = std::move(there);
  here.role_name = names.role(here.role_name);
  auto& settings = here.context.settings;
  if (settings.contains("default_tablespace"))
    settings["default_tablespace"] = tablespace_setting(settings["default_tablespace"]);
  if (!maps_schemas()) return here;

  if (!here.command_tag.ends_with(" EXTENSION")) here.search_path = search_path(here.search_path);
  if (settings.contains("search_path")) settings["search_path"] = search_path(settings["search_path"]);
  if (settings.contains("default_text_search_config"))
    settings["default_text_search_config"] = identity(settings["default_text_search_config"]);
  // The body of a function is a string, which still has the publisher's names.
  settings["check_function_bodies"] = "off";
  const auto rename_body = [&](auto& body) {
    if constexpr (requires { body.objects; }) {
      for (core::Object& one : body.objects) {
        one.identity = identity(one.type, one.identity);
        if (one.type != "extension") one.schema = object({one.schema, one.table}).schema;
      }
    }
    if constexpr (requires { body.tables; }) {
      for (core::TableChange& table : body.tables) {
        table.name = object(table.name);
        if (table.was) table.was = object(*table.was);
      }
    }
    if constexpr (requires { body.new_schemas; })
      for (std::string& name : body.new_schemas) name = schema(name);
    if constexpr (requires { body.sequences; })
      for (core::Sequence& sequence : body.sequences) sequence.name = object(sequence.name);
    if constexpr (requires { body.checksums; })
      for (core::Checksum& checksum : body.checksums) checksum.table = object(checksum.table);
  };
  std::visit(rename_body, here.context.body);
  if (auto* update = std::get_if<core::TableUpdate>(&here.context.body); update != nullptr && update->defines) {
    core::Outcome defined{.objects = {*update->defines}};
    rename(defined);
    update->defines = defined.objects.front();
  }
  if (auto* change = std::get_if<core::SchemaChange>(&here.context.body)) rename(*change);
  return here;
}

core::Schema Renamer::model(const core::Schema& there) const {
  core::Schema here{.major = there.major};
  for (auto [name, one] : there.objects) {
    if (name.type != "extension") one.schema = identity("schema", one.schema);
    one.relation = identity(one.relation);
    rename(one.properties);
    const bool is_listed = name.type.starts_with("untranslated ");
    here.objects[{is_listed ? name.identity : identity(name.type, name.identity), name.type}] = std::move(one);
  }
  return here;
}

}  // namespace ddlrepl::cli::follow
