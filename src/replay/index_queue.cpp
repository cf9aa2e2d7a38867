#include "replay/index_queue.hpp"

#include "core/rules.hpp"
#include "core/sql_names.hpp"
#include "pg/compat_replication.hpp"
#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "replay/index_builder.hpp"
#include "replay/outcome.hpp"
#include "replay/queued_index.hpp"
#include "replay/rules.hpp"
#include "statements/model_index.hpp"
#include "statements/operations.hpp"
#include "store/extension.hpp"
#include "subscription/unfindable_rows.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "commands/tablecmds.h"
#include "replication/worker_internal.h"
#include "storage/bufmgr.h"
}

namespace ddlrepl::replay {
namespace {

enum Mode { kInline, kBackground };
int mode = kInline;
const config_enum_entry kModes[] = {
    {"inline", kInline, false}, {"background", kBackground, false}, {nullptr, 0, false}};

// After a restart of the server, the first apply worker that has the library loaded starts the builder again.
void on_transaction(XactEvent event) {
  static bool looked = false;
  if (event != XACT_EVENT_PRE_COMMIT || MySubscription == nullptr || std::exchange(looked, true)) return;
  pg::entry([] {
    if (store::is_current() && has_queued_indexes()) start_index_builder();
  });
}

bool copies_a_table(const Node* statement) {
  const auto* create = AS(CreateStmt, statement);
  return create != nullptr && std::ranges::any_of(pg::items<Node>(create->tableElts),
                                                  [](Node* element) { return IsA(element, TableLikeClause); });
}

bool mentions(const std::string& sql, const std::string& name) {
  return std::ranges::count(core::mentions_in(sql, pg::scan(sql)), name, &core::Mention::name) > 0;
}

// A statement may read the indexes of a table that is not among its objects: one that it copies or attaches.
bool reads_indexes(const core::Event& event, const QueuedIndex& index) {
  Node* statement = parse_statement(event);
  if (statement == nullptr) return false;
  const RangeVar* attached = statements::operations_for(statement).moves(statement).attached;
  const auto is_attached = [&](Oid member) { return pg::name_of(member).name == attached->relname; };
  return copies_a_table(statement) || event.ddl_text.find(index.name + '\'') != std::string::npos ||
         (attached != nullptr && std::ranges::any_of(pg::with_ancestors(index.table), is_attached));
}

// A queued definition names a table, its columns, and any functions, types and schemas, which its author must be
// allowed to use. A new function of the same name could make a call ambiguous.
bool concerns(const core::Event& event, const QueuedIndex& index) {
  const auto& objects = event.context.objects();
  if (event.command_tag == "GRANT") return false;
  if (event.command_tag == "REVOKE")
    return !PG(superuser_arg(index.author)) &&
           (objects.empty() || std::ranges::any_of(objects, &std::string::empty, &core::Object::table));
  const auto is_or_holds_table = [&](const core::QualifiedName& name) {
    const Oid relation = pg::find_relation(name);
    return OidIsValid(relation) && std::ranges::count(pg::with_descendants(relation), index.table) > 0;
  };
  const auto is_used = [&](const core::Object& object) {
    if (!object.table.empty()) return is_or_holds_table({object.schema, object.table});
    return object.action != core::Action::created || mentions(index.sql, core::own_name(object));
  };
  return (objects.empty() && !event.is_bookkeeping()) || std::ranges::any_of(objects, is_used) ||
         std::ranges::any_of(event.context.tables(), is_or_holds_table, &core::TableChange::name) ||
         reads_indexes(event, index);
}

bool drops(const core::Event& event, const QueuedIndex& index) {
  const core::QualifiedName table = pg::name_of(index.table);
  return std::ranges::any_of(event.context.objects(), [&](const core::Object& object) {
    return object.action == core::Action::dropped && object.schema == table.schema && object.table == table.name &&
           ((object.type == "index" && core::own_name(object) == index.name) || object.type == "table");
  });
}

void build_now(const QueuedIndex& index, bool only_define) {
  const pg::OwnWork unreported;
  const pg::FreshSnapshot snapshot;
  const Oid existing = index.find();
  if (OidIsValid(existing) && PG(get_index_isvalid(existing))) return;
  if (OidIsValid(existing)) {
    const pg::Role superuser(BOOTSTRAP_SUPERUSERID);
    pg::query("DROP INDEX " + pg::qualified(pg::name_of(existing)));
  }
  pg::Settings settings;
  for (const auto& [name, value] : index.settings) settings.force(name.c_str(), value);
  const pg::Role author(index.author, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  try {
    IndexStmt* statement = index.analyze(ShareLock);
    PG(pg::compat::define_index(index.table, statement, only_define));
  } catch (pg::Error& error) {
    error.add_context("building the queued index " + pg::quoted(index.name) + " first");
    throw;
  }
}

}  // namespace

void initialize_index_queue() {
  pg::compat::define_setting(DefineCustomEnumVariable, "ddlrepl.index_builds",
                             "Whether replay builds an index itself, or leaves it to a background worker.", nullptr,
                             &mode, mode, kModes, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  pg::listen(pg::Phase::index_queue, {.transaction = on_transaction});
}

bool may_queue_index(const core::Event& event) {
  const auto& objects = event.context.objects();
  if (mode != kBackground || event.command_tag != "CREATE INDEX" || objects.size() != 1 || objects[0].type != "index" ||
      objects[0].action != core::Action::created)
    return false;
  const auto* statement = AS(IndexStmt, parse_statement(event));
  const Oid table = pg::find_relation({objects[0].schema, objects[0].table});
  if (statement == nullptr || statement->unique || PG(get_rel_relkind(table)) != RELKIND_RELATION ||
      OidIsValid(pg::find_relation({objects[0].schema, objects[0].name})) ||
      subscription::needs_finished_indexes(table))
    return false;
  const pg::OpenRelation open(table, AccessShareLock);
  return PG(RelationGetNumberOfBlocks(open.get())) > 0;
}

bool has_queued_indexes() {
  const pg::OpenRelation open(store::own_relation("index_queue"), AccessShareLock);
  SnapshotData uncommitted_too;
  InitDirtySnapshot(uncommitted_too);
  return pg::Scan(open, InvalidOid, {}, &uncommitted_too).next() != nullptr;
}

bool queue_index(const core::Event& event, const IndexStmt* statement, const Mappings& mappings) {
  const core::Object& object = event.context.objects().at(0);
  QueuedIndex index{.table = pg::find_relation({object.schema, object.table}),
                    .name = object.name,
                    .tablespace = pg::str(statement->tableSpace),
                    .author = GetUserId()};
  PG(RangeVarCallbackOwnsRelation(statement->relation, index.table, InvalidOid, nullptr));
  const statements::ModelIndex model(statement, index.table);
  const bool is_alike = is_like_new_relation(model.oid(), event, mappings);
  index.sql = model.definition(index.name);
  model.drop();
  if (!is_alike) return false;
  for (const core::Setting& known : core::kSettings)
    if (const char* value = pg::setting(known)) index.settings[known.name] = value;
  // The definition leaves out only this schema, and functions that the index calls may need the others.
  index.settings["search_path"] = event.search_path.empty() ? "pg_catalog" : "pg_catalog, " + event.search_path;
  index.settings["transform_null_equals"] = "off";
  index.add_to_queue(event);
  start_index_builder();
  return true;
}

void settle_indexes(const core::Event& event, bool as_sent) {
  for (const QueuedIndex& index : queued_indexes()) {
    if (!concerns(event, index)) continue;
    take_table_from_builder(index.table);
    // The builder may have finished this one meanwhile.
    if (index.remove_from_queue()) build_now(index, as_sent && drops(event, index));
  }
  start_index_builder();
}

}  // namespace ddlrepl::replay
