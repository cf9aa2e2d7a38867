#include "cli/follow/statement.hpp"

#include <algorithm>
#include <set>

#include "cli/follow/extensions.hpp"
#include "core/object_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

// A concurrent detach comes as two events. Only a superuser could leave it pending between them, so the first one
// detaches the partition, as the publisher's queries see it from then on.
void detach_at_once(Statement& statement, const AlterTable& alter) {
  const SqlWords& words = statement.words;
  const std::size_t last = words.size() - 1;
  if (alter.subcommands.size() != 1 || !words.are(alter.subcommands[0].first, "detach partition")) return;
  const std::size_t name = alter.subcommands[0].first + 2;
  if (words.end_of_name(name) != last) return;
  const bool is_first_step = words.are(last, "concurrently");
  statement.place.target.tell(
      "UPDATE ddlrepl.followed_tables SET pending_parent = nullif($2, '')::oid WHERE relation = nullif($1, '')::oid",
      {statement.find_relation(words.written(WordRange{name, last})),
       is_first_step ? statement.find_relation(alter.table) : ""});
  statement.edits.push_back({words.span(last), ""});
  statement.is_left_out = !is_first_step;
}

// A sequence here has not been drawn from, and so may lie outside its new bounds.
void keep_sequence_in_bounds(Statement& statement, const AlterTable& alter) {
  const SqlWords& words = statement.words;
  std::vector<WordRange> ranges =
      words.are(0, "alter sequence") ? std::vector{WordRange{0, words.size()}} : alter.subcommands;
  std::erase_if(ranges, [&](const WordRange& range) {
    const auto has = [&](const char* word) { return words.find(word, range) < range.end; };
    return has("restart") || !(has("minvalue") || has("maxvalue"));
  });
  if (ranges.size() != 1 || !statement.change()->outcome) return;
  for (const core::ObjectOutcome& object : statement.change()->outcome->objects) {
    core::Properties state = object.state.changed;
    state.insert(object.state.kept.begin(), object.state.kept.end());
    if (object.type != "sequence" || object.created || !state.contains("minimum") || !state.contains("maximum"))
      continue;
    const std::string position = statement.place.target.value(R"(
      SELECT least(greatest(last_value, $2), $3) FROM ddlrepl.sequence_position(to_regclass($1)) WHERE last_value NOT BETWEEN $2 AND $3)",
                                                              {object.identity, state["minimum"], state["maximum"]});
    if (!position.empty())
      return statement.edits.push_back({words.after(ranges[0].end - 1), " RESTART WITH " + position});
  }
}

// How an event lists an object that a statement has found. An extension stands for its members.
constexpr const char* kFoundObject = R"(
  pg_identify_object(o.classid, o.objid, 0) i LEFT JOIN LATERAL (
    SELECT 'extension ' || quote_ident(extname) FROM pg_depend d JOIN pg_extension x ON x.oid = refobjid
    WHERE (d.classid, d.objid, d.deptype) = (o.classid, o.objid, 'e')) member (key) ON true)";

// `row` has the type, the identity and the extension.
bool was_found(const std::set<std::string>& found, const ResultRow& row) {
  return found.contains(row[2].empty() ? row[0] + ' ' + core::portable_identity(row[0], row[1]) : row[2]);
}

Strings names_at(const SqlWords& words, std::size_t at) {
  Strings names;
  for (const std::size_t position : words.list_at(at)) names.push_back(words.name(position));
  return names;
}

// ALL ... IN SCHEMA becomes the list of those objects that the publisher has found too.
void list_granted_objects(Statement& statement, const std::set<std::string>& found) {
  const SqlWords& words = statement.words;
  const std::size_t all = words.find("on all") + 1;
  if (!words.is_any(0, "grant revoke") || !words.are(all + 2, "in schema")) return;
  const std::string kind = words.name(all + 1);
  Strings objects;
  for (const ResultRow& row : statement.place.target.ask(std::string(R"(
         SELECT i.type, i.identity, key FROM pg_namespace n, LATERAL (
           SELECT tableoid, oid FROM pg_class WHERE relnamespace = n.oid
             AND CASE $2 WHEN 'tables' THEN relkind IN ('r', 'p', 'f', 'v', 'm') WHEN 'sequences' THEN relkind = 'S' END
           UNION ALL SELECT tableoid, oid FROM pg_proc WHERE pronamespace = n.oid
             AND $2 IN ('routines', CASE prokind WHEN 'p' THEN 'procedures' ELSE 'functions' END)) o (classid, objid),)") +
                                                             kFoundObject + " WHERE nspname = ANY ($1::name[])",
                                                         {array_of(names_at(words, all + 4)), kind}))
    if (was_found(found, row)) objects.push_back(row[1]);
  const char* type = kind == "tables" ? "TABLE " : kind == "sequences" ? "SEQUENCE " : "ROUTINE ";
  statement.edits.push_back(
      {words.span(WordRange{all, words.list_at(all + 4).back() + 1}), type + core::join(objects, ", ")});
  statement.is_left_out = objects.empty();
}

// The statement cannot be kept from the objects that a role has only here.
void require_nothing_else_owned(Statement& statement, const std::set<std::string>& found) {
  const SqlWords& words = statement.words;
  if (!words.are(1, "owned by")) return;
  Strings roles = names_at(words, 3);
  if (core::overlap(roles, {"current_user", "current_role"})) roles.push_back(statement.event.role_name);
  if (statement.is_approved && !core::contains(roles, statement.place.authors.own_role())) return;
  statement.place.authors.forget();
  for (const ResultRow& row : statement.place.target.ask(std::string(R"(
         SELECT i.type, i.identity, key FROM pg_shdepend o JOIN pg_database here ON datname = current_database(),)") +
                                                             kFoundObject + R"(
         WHERE refclassid = 'pg_authid'::regclass AND refobjid IN (SELECT oid FROM pg_roles WHERE rolname = ANY ($1::name[]))
           AND dbid IN (0, here.oid) AND (classid, objid) <> (here.tableoid, here.oid)
           AND classid <> ALL ('{pg_largeobject, pg_user_mapping, pg_auth_members, pg_default_acl}'::regclass[])
           AND CASE WHEN $2 THEN dbid <> 0 OR deptype <> 'o' ELSE deptype = 'o' END)",
                                                         {array_of(roles), words.are(0, "drop") ? "true" : "false"}))
    if (!was_found(found, row))
      stop({.text =
                "replay would also reach " + row[0] + ' ' + row[1] + ", which the publisher's statement did not find",
            .hint = "Give that object another owner or grantee here, or name the objects one by one in an override."});
}

// The publisher had nothing that depended on what the statement drops, so whatever does here is this subscriber's own.
void make_cascade(Statement& statement, const AlterTable& alter) {
  const SqlWords& words = statement.words;
  for (const WordRange& range : words.are(0, "drop") ? std::vector{WordRange{0, words.size()}} : alter.subcommands) {
    const std::size_t last = range.end - 1;
    if (words.are(range.first, "drop") && !words.are(last, "cascade"))
      statement.edits.push_back({words.are(last, "restrict") ? words.span(last) : words.after(last), " CASCADE"});
  }
}

// Before 17, ALL does not include MAINTAIN, and no later REVOKE of the other privileges would take it away here.
void withhold_maintain(Statement& statement) {
  const SqlWords& words = statement.words;
  const auto& outcome = statement.change()->outcome;
  const std::size_t grant = words.find("grant all");
  const std::size_t on = words.find("on");
  const auto is_table = [](const core::Object& object) { return !object.table.empty() && object.type != "sequence"; };
  if (!outcome || outcome->server_major >= core::kFirstMajorWithMaintain || statement.is_left_out ||
      statement.place.target.major() < core::kFirstMajorWithMaintain || words.are(0, "create") ||
      grant == words.size() || words.are(on - 1, ")") ||
      !(words.are(on + 1, "tables") || words.are(on + 1, "all tables") ||
        std::ranges::any_of(statement.event.context.objects(), is_table)))
    return;
  std::vector<core::Edit> edits = statement.edits;
  edits.push_back({words.span(WordRange{grant, on}), "REVOKE MAINTAIN"});
  edits.push_back({words.span(words.find("to")), "FROM"});
  if (const std::size_t option = words.find("with grant option"); option < words.size())
    edits.push_back({words.span(WordRange{option, option + 3}), ""});
  statement.afterwards.push_back(core::edited(words.text(), edits));
}

// Publishers whose schemas are mapped share this database's extensions.
void share_extension(Statement& statement) {
  const SqlWords& words = statement.words;
  if (!words.are(0, "create extension") || !statement.place.names.maps_schemas()) return;
  if (!words.are(2, "if not exists")) statement.edits.push_back({words.after(1), " IF NOT EXISTS"});
  const std::size_t at = words.find("schema") + 1;
  provide_schema(statement.place.target,
                 at < words.size() ? words.name(at) : SqlWords(statement.event.search_path).name(0));
}

}  // namespace

void adapt(Statement& statement) {
  const AlterTable alter(statement.words);
  detach_at_once(statement, alter);
  share_extension(statement);
  if (statement.is_approved && !statement.words.is_any(1, "role user group")) make_cascade(statement, alter);
  if (statement.change() == nullptr) return;
  const core::Resolution& resolution = statement.change()->resolution;
  if (!resolution.still_attached.empty() && !statement.is_approved)
    stop({.text = "the statement has reached partition " + in_quotes(resolution.still_attached.front().text()) +
                  ", which is detached here already",
          .hint = "Override the event with the statement, and the same for that partition."});
  keep_sequence_in_bounds(statement, alter);
  if (resolution.objects) {
    const std::set<std::string> found(resolution.objects->begin(), resolution.objects->end());
    list_granted_objects(statement, found);
    require_nothing_else_owned(statement, found);
  }
  withhold_maintain(statement);
}

}  // namespace ddlrepl::cli::follow
