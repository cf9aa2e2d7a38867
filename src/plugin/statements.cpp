#include "plugin/statements.hpp"

#include "core/rules.hpp"
#include "core/table_rows.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "plugin/tables.hpp"
#include "plugin/text.hpp"
#include "replay/rules.hpp"
#include "store/bridge.hpp"

namespace ddlrepl::plugin {
namespace {

// Whether the row is at fault, so that another attempt would fail the same way.
bool is_malformed(const pg::Error& error) {
  const int category = ERRCODE_TO_CATEGORY(error.data().sqlerrcode);
  return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
         category == ERRCODE_FEATURE_NOT_SUPPORTED || category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

// An event lists a table under the name that it had before the statement.
core::QualifiedName name_afterwards(const core::Event& event, const core::Object& object) {
  const Node* tree = event.command_tag.starts_with("ALTER ") ? replay::parse_statement(event) : nullptr;
  if (const auto* move = AS(AlterObjectSchemaStmt, tree)) return {move->newschema, object.table};
  const auto* rename = AS(RenameStmt, tree);
  const bool renames_table = rename != nullptr && rename->subname == nullptr && core::own_name(object) == object.table;
  return {object.schema, renames_table ? rename->newname : object.table};
}

bool is_wanted(const core::Event& event, const core::Object& object, const Options& options) {
  if (object.table.empty()) return true;
  const core::QualifiedName name = name_afterwards(event, object);
  const Oid table = pg::find_relation(name);
  // Nothing says any more what has become of a table that T-SQL has renamed, or what the root of a dropped one was.
  if (!OidIsValid(table) && (object.action != core::Action::dropped || options.partition_root)) return true;
  if (const Oid root = root_for(table, options)) return options.wants(pg::name_of(root).schema, pg::name_of(root).name);
  return options.wants(object.schema, object.table) || options.wants(name.schema, name.name);
}

// The table filter leaves a statement out when all that it touches belongs to unwanted tables.
bool is_wanted(const core::Event& event, const Options& options) {
  const auto& objects = event.context.objects();
  return (!options.add_tables && !options.filter_tables) || objects.empty() ||
         std::ranges::any_of(objects, [&](const core::Object& object) { return is_wanted(event, object, options); });
}

core::Json context_of(const core::Event& event) {
  core::Json context;
  core::json::Writer v(context);
  v.required("dialect", core::to_string(event.dialect));
  v.required("role_name", event.role_name);
  v.required("search_path", event.search_path);
  v("logical_database", event.logical_database);
  v("physical_schema", event.physical_schema);
  v.required("settings", event.context.settings);
  return context;
}

std::vector<core::Json> objects_of(const core::Event& event) {
  std::vector<core::Json> objects;
  for (const core::Object& object : event.context.objects()) {
    core::json::Writer v(objects.emplace_back());
    v.required("action", core::to_string(object.action));
    v.required("type", object.type);
    v.required("identity", object.identity);
    v("schema", object.schema);
    v("table", object.table);
  }
  return objects;
}

// Never the steps: those of a role statement hold password verifiers.
void append_event(std::string& out, const core::Event& event) {
  append_member(out, "id", event.id);
  append_member(out, "origin", event.origin);
  append_member(out, "happened_at", PG(timestamptz_to_str(event.happened_at)));
  append_member(out, "command_tag", event.command_tag);
  append_member(out, "ddl_text", event.ddl_text);
  append_member(out, "context", context_of(event));
  append_member(out, "objects", objects_of(event));
}

}  // namespace

DecodedStatement read_statement(HeapTuple row, TupleDesc shape, const Options& options) {
  std::optional<core::Event> event;
  std::optional<std::string> problem;
  try {
    event = store::read_event(row, shape);
    if (!event->copy_for.empty()) return {};  // The event itself has come just before.
    event->context = store::read_context(row, shape);
  } catch (const pg::Error& error) {
    if (!is_malformed(error)) throw;
    problem = error.what();
  }

  DecodedStatement statement;
  if (problem) {
    pg::report(WARNING, {.sqlstate = ERRCODE_DATA_EXCEPTION,
                         .text = "could not decode a row of ddlrepl.ddl_events: " + *problem,
                         .hint = "Only ddlrepl may write to that table."});
  }
  if (options.statements && (problem || (!event->is_bookkeeping() && is_wanted(*event, options)))) {
    if (event) append_event(statement.members, *event);
    if (problem) append_member(statement.members, "error", *problem);
  }
  if (options.rows && event) {
    for (const core::TableChange& table : event->context.tables()) {
      if (const Oid oid = table.resent ? pg::find_relation(table.name) : InvalidOid) statement.emptied.push_back(oid);
    }
    if (auto* rows = std::get_if<core::TableRows>(&event->context.body);
        rows != nullptr && core::contains(event->context.publications, core::kPluginAudience))
      statement.rows = std::move(*rows);
  }
  return statement;
}

}  // namespace ddlrepl::plugin
