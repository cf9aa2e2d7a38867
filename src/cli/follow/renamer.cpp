#include "cli/follow/renamer.hpp"

#include <algorithm>

namespace ddlrepl::cli::follow {
namespace {

using Positions = std::vector<std::size_t>;

void add_list(const SqlWords& words, std::size_t at, Positions& positions) {
  std::ranges::copy(words.list_at(at), std::back_inserter(positions));
}

// CREATE SCHEMA may have several of them.
void add_grantees(const SqlWords& words, Positions& positions) {
  const char* preposition = nullptr;
  for (std::size_t at = 0; at < words.size(); at++) {
    if (!words.is_outermost(at)) continue;
    if (words.are(at, "revoke")) preposition = "from";
    if (words.are(at, "grant") && !words.are(at + 1, "option")) preposition = "to";
    if (words.are(at, "granted by")) positions.push_back(at + 2);
    if (preposition == nullptr || !words.are(at, preposition)) continue;
    add_list(words, at + 1, positions);
    preposition = nullptr;
  }
  if (words.is_any(0, "grant revoke") && !words.has("on"))
    add_list(words, words.are(2, "option for") ? 4 : 1, positions);
}

void add_members(const SqlWords& words, Positions& positions) {
  if (words.is_any(3, "set reset rename")) return;
  for (std::size_t at = 3; at < words.size(); at++) {
    if (!words.is_any(at, "role admin user group")) continue;
    add_list(words, at + 1, positions);
    if (!positions.empty()) at = std::max(at, positions.back());
  }
}

// The positions of schemas that stand by themselves.
Positions positions_of_schemas(const SqlWords& words) {
  Positions positions;
  for (std::size_t at = 1; at < words.size(); at++) {
    if (!words.are(at, "schema") || !words.is_outermost(at)) continue;
    if (words.are(at - 1, "set")) positions.push_back(at + 1);
    if (at != 1 && !words.is_any(at - 1, "on in")) continue;
    const std::size_t skipped = words.are(at + 1, "if exists") ? 2 : words.are(at + 1, "if not exists") ? 3 : 0;
    if (!words.are(at + 1 + skipped, "authorization")) add_list(words, at + 1 + skipped, positions);
  }
  if (words.are(0, "alter schema") && words.are(3, "rename to")) positions.push_back(5);
  return positions;
}

bool is_name_in_string(const SqlWords& words, std::size_t at) {
  if (!words.is_plain_string(at)) return false;
  const std::size_t type = words.are(at + 2, "pg_catalog .") ? at + 4 : at + 2;
  constexpr const char* kTypes =
      "regclass regtype regproc regprocedure regoper regoperator regcollation regconfig regdictionary";
  return (words.are(at + 1, "::") && words.is_any(type, kTypes)) || words.is_any(at - 1, kTypes) ||
         (words.are(at - 1, "(") && words.is_any(at - 2, "nextval currval setval") && words.is_any(at + 1, ") ,"));
}

}  // namespace

Positions positions_of_roles(const SqlWords& words) {
  Positions positions;
  const auto add_after = [&](std::string_view phrase) {
    const std::size_t length = std::ranges::count(phrase, ' ') + 1;
    for (std::size_t at = words.find(phrase); at < words.size(); at = words.find(phrase, {at + 1, words.size()}))
      if (!words.are(at - 1, ".")) positions.push_back(at + length);
  };
  const auto add_list_after = [&](std::string_view phrase) {
    add_list(words, words.find(phrase) + std::ranges::count(phrase, ' ') + 1, positions);
  };
  const bool renames = words.has("rename");
  const bool sets_defaults = words.are(0, "alter default privileges");
  if (words.are(0, "alter") && !renames) add_after("owner to");
  if (words.are(0, "create schema")) add_after("authorization");
  if (words.are(0, "set role")) positions.push_back(2);
  if (words.is_any(0, "drop reassign") || words.has("all in tablespace")) add_list_after("owned by");
  if (words.are(0, "reassign") || (words.is_any(0, "create alter") && words.are(1, "policy") && !renames))
    add_list_after("to");
  if (sets_defaults) add_list_after(words.has("for user") ? "for user" : "for role");
  if (words.is_any(0, "grant revoke") || sets_defaults || words.are(0, "create schema")) add_grantees(words, positions);
  if (words.is_any(0, "create alter") && words.is_any(1, "role user group")) add_members(words, positions);
  return positions;
}

std::string Renamer::spelled(const std::string& there) const {
  return names.has(Kind::schema, there) ? spellings.at(schema(there)) : quoted_name(there);
}

core::QualifiedName Renamer::object(const core::QualifiedName& there) const {
  const auto shared = extension_objects.find(there.schema);
  const bool stays = shared != extension_objects.end() && shared->second.contains(there.name);
  return {stays ? there.schema : schema(there.schema), there.name};
}

std::string Renamer::search_path(const std::string& there) const {
  if (!maps_schemas()) return there;
  const SqlWords words(there);
  core::Strings path;
  for (const std::size_t at : words.list_at(0)) {
    const std::string name = words.is_plain_string(at) ? words.string(at) : words.name(at);
    const bool is_mapped = names.has(Kind::schema, name);
    path.emplace_back(is_mapped ? spelled(name) : words.written(at));
    if (is_mapped && extension_objects.contains(name)) path.emplace_back(words.written(at));
  }
  return core::join(path, ", ");
}

std::string Renamer::tablespace_setting(const std::string& there) const {
  const std::string here = names.here(Kind::tablespace, there);
  return here != there && here == default_tablespace ? "" : here;
}

// Whether the first of two names with a dot between them is a schema, and not a table before its column.
bool Renamer::is_schema(const SqlWords& words, std::size_t at) const {
  if (words.is_any(at + 3, ". (")) return true;
  if (words.are(at - 1, "column") || words.are(at - 2, "owned by")) return false;
  if (words.is_any(at - 1, ":: table view sequence index type domain exists only references join into statistics name"))
    return true;
  const std::string name = words.name(at);
  for (std::size_t other = 0; other < words.size(); other++)
    if (!words.are(other + 1, ".") && words.name(other) == name) return has_object({schema(name), words.name(at + 2)});
  return true;
}

void Renamer::add_qualified_names(const SqlWords& words, bool has_aliases, Edits& edits) const {
  for (std::size_t at = 0; at < words.size(); at++) {
    if (is_name_in_string(words, at)) {
      const std::string name = identity(words.string(at));
      if (name != words.string(at)) edits.push_back({words.span(at), quoted_string(name)});
    }
    if (!words.are(at + 1, ".") || words.are(at - 1, ".")) continue;
    const std::string second = words.name(at + 2);
    const core::QualifiedName there{words.name(at), second.empty() ? std::string(words.written(at + 2)) : second};
    if (object(there) != there && (!has_aliases || is_schema(words, at)))
      edits.push_back({words.span(at), spelled(there.schema)});
  }
}

void Renamer::add_schemas(const SqlWords& words, Edits& edits) const {
  for (const std::size_t at : positions_of_schemas(words))
    if (names.has(Kind::schema, words.name(at)) && !words.are(at + 1, "."))
      edits.push_back({words.span(at), spelled(words.name(at))});
  const std::size_t setting = words.find("set search_path");
  const Positions path = words.is_any(setting + 2, "to =") ? words.list_at(setting + 3) : Positions();
  if (path.empty()) return;
  const WordRange range{path.front(), path.back() + 1};
  edits.push_back({words.span(range), search_path(words.written(range))});
}

void Renamer::add_tablespaces(const SqlWords& words, Edits& edits) const {
  if (words.are(0, "set default_tablespace =") && names.has(Kind::tablespace, words.name(3)))
    edits.push_back({words.span(3), quoted_string(tablespace_setting(words.name(3)))});
  for (std::size_t at = 0; at < words.size(); at++) {
    if (!words.are(at, "tablespace") || !names.has(Kind::tablespace, words.name(at + 1))) continue;
    const std::string here = names.here(Kind::tablespace, words.name(at + 1));
    // The server refuses the name of the database's own tablespace for a new partitioned table or index.
    if (here == default_tablespace && !words.is_any(at - 1, "set in"))
      edits.push_back({words.span(WordRange{words.are(at - 2, "using index") ? at - 2 : at, at + 2}), ""});
    else
      edits.push_back({words.span(at + 1), quoted_name(here)});
  }
}

std::string Renamer::statement(const SqlWords& words) const {
  if (names.empty()) return words.text();
  Edits edits;
  // Without a name of its own, a schema takes that of its owner, and has to keep the publisher's.
  const std::size_t owner = words.are(2, "if not exists") ? 6 : 3;
  if (words.are(0, "create schema") && words.are(owner - 1, "authorization") &&
      !words.is_any(owner, "current_user current_role"))
    edits.push_back({words.after(owner - 2), ' ' + spelled(words.name(owner))});
  for (const std::size_t at : positions_of_roles(words))
    if (names.has(Kind::role, words.name(at)))
      edits.push_back({words.span(at), quoted_name(names.role(words.name(at)))});
  add_tablespaces(words, edits);
  if (maps_schemas() && !words.are(1, "extension")) {
    add_schemas(words, edits);
    add_qualified_names(words, true, edits);
  }
  return core::edited(words.text(), edits);
}

std::string Renamer::identity(const std::string& text) const {
  if (!maps_schemas()) return text;
  Edits edits;
  add_qualified_names(SqlWords(text), false, edits);
  return core::edited(text, edits);
}

std::string Renamer::identity(const std::string& type, const std::string& text) const {
  if (!maps_schemas() || (type != "schema" && type != "default acl")) return identity(text);
  const SqlWords words(text);
  const std::size_t at = type == "schema" ? 0 : words.find("in schema") + 2;
  return names.has(Kind::schema, words.name(at)) ? core::edited(text, {{words.span(at), spelled(words.name(at))}})
                                                 : text;
}

}  // namespace ddlrepl::cli::follow
