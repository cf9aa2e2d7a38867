// Format 1, which ddlrepl 1.0 writes. It does not name an event's kind, so the kind is told from the keys.

#include "core/formats.hpp"
#include "core/shared_fields.hpp"

namespace ddlrepl::core {
namespace json {

enum class Phase { whole, script, close };

auto labels(As<Phase>) { return std::array{"whole", "script", "close"}; }

struct Format1 {
  Context context;
  Phase phase = Phase::whole;
  SchemaChange change;
  std::vector<Sequence> sequences;
  std::string cluster;
};

template <class V>
void fields(V& v, Format1& all) {
  common_fields(v, all.context, 1);
  v("phase", all.phase);
  v("steps", all.change.steps);
  v("objects", all.change.objects);
  v("tables", all.change.tables);
  v("fills", all.change.fills);
  v("needed_schemas", all.change.needed_schemas);
  v("new_schemas", all.change.new_schemas);
  fields(v, all.change.extensions);
  v("sequences", all.sequences);
  v("cluster", all.cluster);
}

}  // namespace json

namespace {

Body body_of(json::Format1& all, const std::string& command_tag) {
  SchemaChange& change = all.change;
  if (all.phase == json::Phase::script) return ScriptStart{};
  if (all.phase == json::Phase::close) {
    if (change.objects.empty() && change.tables.empty()) return RowsEnd{};
    return ScriptEnd{.objects = std::move(change.objects),
                     .tables = std::move(change.tables),
                     .extensions = std::move(change.extensions)};
  }
  if (!all.cluster.empty()) return RoleChange{.steps = std::move(change.steps), .cluster = std::move(all.cluster)};
  if (!all.sequences.empty()) return SequencePositions{std::move(all.sequences)};
  if (command_tag != kOwnTag) return std::move(change);
  return TableUpdate{.steps = std::move(change.steps),
                     .tables = std::move(change.tables),
                     .new_schemas = std::move(change.new_schemas)};
}

}  // namespace

Context decode_format_1(const Json& json, const std::string& command_tag) {
  auto all = json::read<json::Format1>(json, "context");
  all.context.body = body_of(all, command_tag);
  return std::move(all.context);
}

}  // namespace ddlrepl::core
