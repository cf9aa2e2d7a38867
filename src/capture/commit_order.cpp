#include "capture/commit_order.hpp"

#include "capture/statement.hpp"
#include "catalog/outbox.hpp"
#include "catalog/resolution_key.hpp"
#include "pg/compat.hpp"
#include "pg/hooks.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "statements/replay.hpp"

extern "C" {
#include "utils/fmgroids.h"
}

namespace ddlrepl::capture {
namespace {

// The statement that is about to commit by itself. It cannot run inside another, so there is at most one.
CommitOrder* committing_early = nullptr;

statements::MentionedNames names_in(const Source& source) {
  const std::string text(core::statement_span(source.text, source.location, source.length).in(source.text));
  if (!source.in_dialect) return {source.tree, text};
  return statements::MentionedNames(dialect::current().mentions(source.tree, text, source.parameters));
}

}  // namespace

CommitOrder::CommitOrder(Statement& statement, const Source& source, statements::Reach reach,
                         std::function<void()> at_first_commit)
    : statement_(statement),
      may_be_sent_(reach == statements::Reach::subscribers),
      at_first_commit_(std::move(at_first_commit)),
      names_(names_in(source)) {
  const statements::Operations& operations = statement.operations;
  statements::take_locks(statement.tree, names_, reach);
  statement.publications = catalog::publications();  // They may have changed during a wait.
  names_.add_to(found_names_);
  if (operations.finds_beforehand.is_set()) {
    found_objects_.emplace();
    for (const ObjectAddress& object : operations.finds_beforehand(statement.tree)) note_found(object);
  }
  if (may_be_sent_ && operations.evaluates(statement.tree)) evaluation_.emplace();
  if (!operations.has_effect_at_first_commit(statement.tree)) return;

  pg::listen(pg::Phase::early_commit, {.transaction = [](XactEvent event) {
               if (event == XACT_EVENT_PRE_COMMIT && committing_early != nullptr)
                 pg::entry([] { std::exchange(committing_early, nullptr)->at_first_commit_(); });
             }});
  committing_early = this;
}

CommitOrder::~CommitOrder() {
  if (held_table_) UnlockRelationIdForSession(&*held_table_, ShareUpdateExclusiveLock);
  if (committing_early == this) committing_early = nullptr;
}

void CommitOrder::note_found(const ObjectAddress& object) {
  found_objects_.value()[{object.classId, object.objectId}] = catalog::resolution_key(object);
}

// The server holds this lock at the moment, so there is no wait. Without it, a statement that has waited for the table
// would start while the event is being written, and collide with the uncommitted change to the index.
// The table is not looked up by name, because from 17 on the server has replaced search_path at this point.
void CommitOrder::hold_table_of(Oid new_index) {
  const pg::OpenRelation indexes(IndexRelationId, AccessShareLock);
  pg::Scan scan(indexes, IndexRelidIndexId, {{Anum_pg_index_indexrelid, F_OIDEQ, ObjectIdGetDatum(new_index)}});
  HeapTuple row = scan.next();
  if (row == nullptr) return;
  LockRelId table{pg::form<Form_pg_index>(row)->indrelid, MyDatabaseId};
  PG(LockRelationIdForSession(&table, ShareUpdateExclusiveLock));
  held_table_ = table;
}

void CommitOrder::on_object(ObjectAccessType access, const ObjectAddress& object) {
  if (access == OAT_POST_CREATE && pg::is_relation(object) && !held_table_ &&
      statement_.operations.unlocks_table_early(statement_.tree))
    hold_table_of(object.objectId);
  if (access == OAT_POST_CREATE && pg::is_relation(object) && may_be_sent_)
    statements::lock_column_types(object.objectId);
  // An object may have been renamed while the statement waited for its lock.
  if (access != OAT_POST_CREATE && found_objects_ && found_objects_->contains({object.classId, object.objectId}))
    note_found(object);
}

void CommitOrder::send_first_step_of_detach(SchemaStatement& statement) {
  const pg::FreshSnapshot for_long_values;
  PG(pg::compat::refresh_published_partitions());
  const statements::ConcurrentDetach& detach = detach_.emplace(AS(AlterTableStmt, statement.tree));
  const catalog::Publications& publications = *statement.publications;
  const catalog::Subject parent =
      catalog::subject_for(pg::relation_address(detach.parent()), core::Action::changed, publications);

  TableChanges tables(publications);
  core::TableUpdate update{.steps = catalog::qualified_steps(detach.first_step(statement.effects.created))};
  statement.membership.value().compare(tables, update.new_schemas);
  update.tables = tables.take();
  core::Event event = catalog::start_bookkeeping("first step of " + statement.event.ddl_text, std::move(update));
  event.context.publications = parent.audience;
  catalog::send(event, publications);
  detach.guard_partition();

  // The statement's own event tells only of what is still to come.
  statement.named = Subjects{parent};
  statement.effects = {};
  statement.changes = {};
  statement.membership.emplace(statement.moves, publications);
}

void CommitOrder::statement_has_run() {
  evaluation_.reset();
  if (held_table_) PG(LockRelationOid(held_table_->relId, ShareUpdateExclusiveLock));
  if (committing_early == this) committing_early = nullptr;
  for (const statements::MentionedNames::Found& found : names_.found())
    if (found.kind == core::NameKind::relation && !detach_)
      std::ranges::move(statements::partitions_still_attached(found.objects.front().objectId),
                        std::back_inserter(still_attached_));
  statement_.operations.afterwards(statement_.tree);
  PG(CommandCounterIncrement());
}

void CommitOrder::complete(core::SchemaChange& change, catalog::HiddenByPublication& hidden) {
  const catalog::Publications& publications = *statement_.publications;
  const auto hide = [&](const ObjectAddress& object, const std::string& key) {
    if (!catalog::has_partial_scope(publications)) return;
    const Oid extension = PG(getExtensionOfObject(object.classId, object.objectId));
    const catalog::Subject subject =
        catalog::subject_for(OidIsValid(extension) ? ObjectAddress{ExtensionRelationId, extension, 0} : object,
                             core::Action::changed, publications);
    for (const catalog::Publication& publication : publications)
      if (publication.is_partial() && !core::contains(subject.audience, publication.name))
        hidden[publication.name].objects.insert(key);
  };
  if (detach_) change.steps = catalog::qualified_steps(detach_->second_step());
  change.resolution.still_attached = still_attached_;
  if (const auto objects = statement_.operations.finds_afterwards(statement_.tree)) {
    found_objects_.emplace();
    core::Strings keys = catalog::resolution_keys(*objects);
    for (std::size_t i = 0; i < keys.size(); i++)
      (*found_objects_)[{(*objects)[i].classId, (*objects)[i].objectId}] = std::move(keys[i]);
  }
  if (found_objects_) {
    std::set<std::string> keys;
    for (const auto& [object, key] : *found_objects_) {
      keys.insert(key);
      hide({object.first, object.second, 0}, key);
    }
    change.resolution.objects.emplace(keys.begin(), keys.end());
  }
  // The statement may have made an object of the same name, or used one that came while it waited for a lock.
  if (found_names_.empty() || (!change.steps.empty() && change.steps.front().language == core::Language::qualified))
    return;
  names_.look_up();
  names_.add_to(found_names_);
  change.resolution.names = found_names_;
  if (!catalog::has_partial_scope(publications)) return;
  for (const statements::MentionedNames::Found& found : names_.found())
    for (const ObjectAddress& object : found.objects)
      hide(object, catalog::describe(object, {}, core::Action::changed).identity);
}

}  // namespace ddlrepl::capture
