#include "replay/index_queue.hpp"

#include "core/rules.hpp"
#include "pg/compat_replication.hpp"
#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "replay/index_builder.hpp"
#include "replay/queued_index.hpp"
#include "replay/rules.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_authid.h"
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

bool copies_a_table(const core::Event& event) {
  const auto* create = event.command_tag == "CREATE TABLE" ? AS(CreateStmt, parse_statement(event)) : nullptr;
  return create != nullptr && std::ranges::any_of(pg::items<Node>(create->tableElts),
                                                  [](Node* element) { return IsA(element, TableLikeClause); });
}

// A queued definition names a table, its columns, and any functions, types and schemas.
bool concerns(const core::Event& event, Oid table) {
  if (event.command_tag == "GRANT" || event.command_tag == "REVOKE") return false;
  const auto is_or_holds_table = [&](const core::QualifiedName& name) {
    const Oid relation = pg::find_relation(name);
    return OidIsValid(relation) && std::ranges::count(pg::with_descendants(relation), table) > 0;
  };
  const auto& objects = event.context.objects();
  return (objects.empty() && !event.is_bookkeeping()) || copies_a_table(event) ||
         std::ranges::any_of(objects,
                             [&](const core::Object& object) {
                               return object.table.empty() ? object.action != core::Action::created
                                                           : is_or_holds_table({object.schema, object.table});
                             }) ||
         std::ranges::any_of(event.context.tables(),
                             [&](const core::TableChange& change) { return is_or_holds_table(change.name); });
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
  DefineCustomEnumVariable("ddlrepl.index_builds",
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
      OidIsValid(pg::find_relation({objects[0].schema, objects[0].name})))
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

void queue_index(const core::Event& event, const IndexStmt* statement, const std::string& sql) {
  const core::Object& object = event.context.objects().at(0);
  QueuedIndex index{.table = pg::find_relation({object.schema, object.table}),
                    .name = object.name,
                    .sql = sql,
                    .tablespace = pg::str(statement->tableSpace),
                    .author = GetUserId()};
  PG(RangeVarCallbackOwnsRelation(statement->relation, index.table, InvalidOid, nullptr));
  for (const core::Setting& known : core::kSettings)
    if (const char* value = pg::setting(known)) index.settings[known.name] = value;
  index.settings["search_path"] = event.search_path;
  index.add_to_queue(event);
  start_index_builder();
}

void settle_indexes(const core::Event& event, bool as_sent) {
  for (const QueuedIndex& index : queued_indexes()) {
    if (!concerns(event, index.table)) continue;
    take_table_from_builder(index.table);
    // The builder may have finished this one meanwhile.
    if (index.remove_from_queue()) build_now(index, as_sent && drops(event, index));
  }
  start_index_builder();
}

}  // namespace ddlrepl::replay
