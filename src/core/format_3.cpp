// Format 3, which only adds to format 2. The key "kind" says which other keys the event may have.

#include "core/formats.hpp"
#include "core/shared_fields.hpp"

namespace ddlrepl::core {
namespace json {

constexpr int kFormat = 3;

// The index of an alternative of Body.
enum class Kind : std::size_t {};

auto labels(As<Kind>) {
  constexpr std::array kNames{"statement", "role",      "script_start", "script_end", "tables",    "rows_end",
                              "sequences", "view_rows", "probe",        "database",   "table_rows"};
  static_assert(kNames.size() == std::variant_size_v<Body>);
  return kNames;
}

auto labels(As<Held>) { return std::array{"as_built_in", "granted", "grantable", "revoked"}; }

// Privileges that follow each other and differ only in their names are written together. A GRANT ALL on many tables
// would otherwise spend much of its time here.
template <class Text>
struct PrivilegeGroup {
  std::vector<Text> names{};
  Text grantee{};
  Text grantor{};
  Held held = Held::as_built_in;
  bool changed = false;
};

template <class V, class Text>
void fields(V& v, PrivilegeGroup<Text>& group) {
  // Format 2 has an entry for each privilege.
  if constexpr (V::kReads)
    if (std::string name; v("name", name)) group.names.push_back(name);
  if (!V::kReads || group.names.empty()) v.required("names", group.names);
  v("grantee", group.grantee);
  v("grantor", group.grantor);
  v("held", group.held);
  v("changed", group.changed);
}

void privileges_field(Writer& v, const std::vector<Privilege>& privileges) {
  std::vector<PrivilegeGroup<std::string_view>> groups;
  for (const Privilege& one : privileges) {
    if (groups.empty() || groups.back().grantee != one.grantee || groups.back().grantor != one.grantor ||
        groups.back().held != one.held || groups.back().changed != one.changed)
      groups.push_back({.grantee = one.grantee, .grantor = one.grantor, .held = one.held, .changed = one.changed});
    groups.back().names.emplace_back(one.name);
  }
  v("privileges", groups);
}

void privileges_field(Reader& v, std::vector<Privilege>& privileges) {
  std::vector<PrivilegeGroup<std::string>> groups;
  v("privileges", groups);
  for (const auto& group : groups)
    for (const std::string& name : group.names)
      privileges.push_back({name, group.grantee, group.grantor, group.held, group.changed});
}

template <class V>
void fields(V& v, State& state) {
  v("changed", state.changed);
  v("kept", state.kept);
  privileges_field(v, state.privileges);
}

template <class V>
void fields(V& v, ObjectOutcome& object) {
  v.required("type", object.type);
  v.required("identity", object.identity);
  v("names", object.names);
  v("arguments", object.arguments);
  v("created", object.created);
  fields(v, object.state);
  v("columns", object.columns);
}

template <class V>
void fields(V& v, Outcome& outcome) {
  v.required("server_major", outcome.server_major);
  v("objects", outcome.objects);
  v("dropped", outcome.dropped);
  v("partial", outcome.partial);
  v("may_have_lost_privileges", outcome.may_have_lost_privileges);
}

auto labels(As<NameKind>) { return std::array{"relation", "type", "function", "operator", "collation"}; }

template <class V>
void fields(V& v, FoundName& name) {
  v.required("kind", name.kind);
  v("schema", name.schema);
  v.required("name", name.name);
  v("identities", name.identities);
}

template <class V>
void fields(V& v, Resolution& resolution) {
  v("objects", resolution.objects);
  v("names", resolution.names);
  v("still_attached", resolution.still_attached);
}

template <class V>
void fields(V& v, ViewDigest& rows) {
  fields(v, rows.view);
  v("digest", rows.digest);
}

template <class V>
void fields(V& v, SchemaChange& change) {
  v("steps", change.steps);
  v("objects", change.objects);
  v("tables", change.tables);
  v("fills", change.fills);
  v("resolution", change.resolution);
  v("needed_schemas", change.needed_schemas);
  v("new_schemas", change.new_schemas);
  fields(v, change.extensions);
  v("outcome", change.outcome);
  v("filled_view", change.filled_view);
  v("view_digest", change.view_digest);
}

template <class V>
void fields(V& v, RoleChange& change) {
  v("steps", change.steps);
  v.required("cluster", change.cluster);
  v("server_major", change.server_major);
  v("reconciles", change.reconciles);
  v("steps_without_grantors", change.steps_without_grantors);
}

template <class V>
void fields(V&, ScriptStart&) {}

template <class V>
void fields(V& v, ScriptEnd& end) {
  v("objects", end.objects);
  v("tables", end.tables);
  fields(v, end.extensions);
}

template <class V>
void fields(V& v, TableUpdate& update) {
  v("steps", update.steps);
  v("tables", update.tables);
  v("new_schemas", update.new_schemas);
  v("defines", update.defines);
}

template <class V>
void fields(V& v, RowsEnd& end) {
  v("checksums", end.checksums);
}

template <class V>
void fields(V& v, ViewRows& rows) {
  v.required("columns", rows.columns);
  v.required("text", rows.text);
}

template <class V>
void fields(V& v, TableRows& rows) {
  fields(v, rows.table);
  v("columns", rows.columns);
  v.required("text", rows.text);
  v.required("batch", rows.batch);
  v("piece", rows.piece);
  v("goes_on", rows.goes_on);
}

template <class V>
void fields(V& v, SequencePositions& positions) {
  v.required("sequences", positions.sequences);
}

template <class V>
void fields(V&, Probe&) {}

auto labels(As<DatabaseChange::Verb>) { return std::array{"grant", "revoke", "give"}; }

template <class V>
void fields(V& v, DatabaseChange& change) {
  v.required("verb", change.verb);
  v("role", change.role);
  v("privileges", change.privileges);
  v("grant_option", change.grant_option);
  for (const std::string& privilege : change.privileges)
    expect(contains({"CONNECT", "CREATE", "TEMPORARY"}, privilege), "privileges", "a list of a database's privileges");
}

template <class V>
void fields(V& v, Untranslated& object) {
  v.required("kind", object.kind);
  v.required("identity", object.identity);
  v("reason", object.reason);
  v("source", object.source);
}

template <class V>
void fields(V& v, Translation& translation) {
  v.required("publications", translation.publications);
  v("steps", translation.steps);
  v("schemas", translation.schemas);
  v("unlisted", translation.unlisted);
  v("listed", translation.listed);
}

template <std::size_t... Index>
Body empty_body(Kind kind, std::index_sequence<Index...>) {
  Body body;
  ((static_cast<std::size_t>(kind) == Index ? void(body.emplace<Index>()) : void()), ...);
  return body;
}

template <class V>
void fields(V& v, Context& context) {
  common_fields(v, context, kFormat);
  v("autocommit", context.autocommit);
  v("translation", context.translation);
  v("later_copies", context.later_copies);
  auto kind = static_cast<Kind>(context.body.index());
  v.required("kind", kind);
  if constexpr (V::kReads) context.body = empty_body(kind, std::make_index_sequence<std::variant_size_v<Body>>());
  std::visit([&](auto& body) { fields(v, body); }, context.body);
}

}  // namespace json

Json encode(const Context& context) { return json::write(context); }

Context decode(const Json& json, const std::string& command_tag) {
  json::expect(json.type == Json::Type::object, "context", "an object");
  const Json* member = json.member("format");
  if (member == nullptr) throw Malformed("\"format\" is missing");
  const auto format = json::read<std::int64_t>(*member, "format");
  if (format < 1 || format > json::kFormat) throw UnknownFormat(std::to_string(format));
  return format == 1 ? decode_format_1(json, command_tag) : json::read<Context>(json, "context");
}

}  // namespace ddlrepl::core
