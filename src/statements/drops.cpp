// DROP, of any type of object.

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/leftovers.hpp"
#include "statements/locks.hpp"
#include "statements/parts.hpp"
#include "statements/replay.hpp"

namespace ddlrepl::statements {
namespace {

core::Strings drop_part(const DropStmt* drop, const PartRequest& request) {
  const auto& publication = request.publication;
  const auto& named = request.named;
  const auto& effects = request.effects;
  core::Strings kept;
  std::string type;
  bool others = false;
  for (const catalog::Subject& subject : named) {
    if (is_for(subject, publication)) {
      kept.push_back(subject.object.identity);
      type = subject.address.classId == ProcedureRelationId ? "ROUTINE" : keywords(subject.object);
    } else {
      others |= subject.exists;
    }
  }
  core::Strings steps;
  if (!kept.empty())
    steps.push_back("DROP " + type + " IF EXISTS " + core::join(kept, ", ") +
                    (drop->behavior == DROP_CASCADE ? " CASCADE" : ""));
  if (!others) return steps;
  // Only what is still there after the first step matters, and each of these tolerates the rest being gone.
  core::Strings cascade = cascade_part(publication, effects.dropped);
  cascade.insert(cascade.end(), steps.begin(), steps.end());
  return drop->behavior == DROP_CASCADE || kept.empty() ? cascade : steps;
}

// Another publication may list a partition or an extension's table, and its entry goes before the table does.
bool takes_tables_along(const catalog::Subject& subject) {
  return subject.address.classId == ExtensionRelationId ||
         (pg::is_relation(subject.address) &&
          PG(get_rel_relkind(subject.address.objectId)) == RELKIND_PARTITIONED_TABLE);
}

void prepare_drop(const DropStmt* drop, const Subjects& named, const catalog::Publications& publications,
                  catalog::Effects& effects) {
  if (!catalog::has_partial_scope(publications) && std::ranges::none_of(named, &catalog::Subject::local)) return;
  const bool reaches_other_scopes = std::ranges::any_of(
      named, [](const catalog::Subject& subject) { return subject.audience.empty() || takes_tables_along(subject); });
  watch_drops(publications, drop->behavior == DROP_CASCADE || reaches_other_scopes, effects);
}

// The index may be one that subscribers never got, or that the DBA has had to drop there. A part says IF EXISTS.
bool may_drop_absent_index(const DropStmt* drop, const Subjects& named) {
  return drop->removeType == OBJECT_INDEX &&
         (drop->concurrent || std::ranges::any_of(named, &catalog::Subject::invalid));
}

core::StatementClass class_of_drop(const DropStmt* drop) {
  return drop->removeType == OBJECT_PUBLICATION ? core::StatementClass::publication : class_for(drop->removeType);
}

bool may_drop_tables(const DropStmt* drop) {
  return drop->behavior == DROP_CASCADE || drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_EXTENSION;
}

// The server would drop a routine or a type from under a statement that has used it and not yet committed.
void lock_for_drop(const DropStmt* drop, Locks& locks) {
  const ObjectType type = drop->removeType;
  // If a relation is being renamed, its name may stand for another one afterwards.
  if (type == OBJECT_TABLE || type == OBJECT_VIEW || type == OBJECT_MATVIEW || type == OBJECT_SEQUENCE)
    for (const ObjectAddress& relation : pg::find_objects(type, drop->objects)) locks.use(relation, Aspect::name);
  if (type != OBJECT_FUNCTION && type != OBJECT_PROCEDURE && type != OBJECT_ROUTINE && type != OBJECT_AGGREGATE &&
      type != OBJECT_TYPE && type != OBJECT_DOMAIN)
    return;
  for (const ObjectAddress& object : pg::find_objects(type, drop->objects)) {
    locks.change(object, Aspect::name);
    locks.change(object, Aspect::definition);
  }
}

// The publisher has dropped the index concurrently if its table is held, and so no stronger lock is taken here.
void replay_drop(DropStmt* drop, const Replay& replay) {
  if (drop->removeType == OBJECT_FOREIGN_SERVER)
    for (const ObjectAddress& server : pg::find_objects(drop->removeType, drop->objects))
      drop_leftovers_of_server(server.objectId);
  const bool is_one_index = drop->removeType == OBJECT_INDEX && list_length(drop->objects) == 1;
  const ObjectAddress index = is_one_index ? pg::find_object(OBJECT_INDEX, linitial(drop->objects)) : ObjectAddress{};
  const Oid table = is_one_index ? PG(IndexGetRelation(index.objectId, true)) : InvalidOid;
  if (!is_held_by_later_commit(table, AccessExclusiveLock) || PG(get_rel_relkind(table)) != RELKIND_RELATION ||
      !Locks::may_change(index))
    return replay.run(reinterpret_cast<Node*>(drop));
  PG(LockRelationOid(table, ShareUpdateExclusiveLock));
  PG(performDeletion(&index, DROP_RESTRICT, PERFORM_DELETION_CONCURRENT_LOCK));
}

}  // namespace

void add_drops(OperationTable& table) {
  table[T_DropStmt] = {
      .classify = class_of_drop,
      .named_objects = [](const DropStmt* s) { return pg::find_objects(s->removeType, s->objects); },
      .action = core::Action::dropped,
      .names_are_gone_afterwards = true,
      .cascades = [](const DropStmt* s) { return s->behavior == DROP_CASCADE; },
      .prepare_parts = prepare_drop,
      .part = drop_part,
      .is_always_split = may_drop_absent_index,
      .locks = lock_for_drop,
      // The index stops refusing duplicates long before it is gone.
      .has_effect_at_first_commit = [](const DropStmt* s) { return s->concurrent; },
      .replay = replay_drop,
      .takes_names_away = may_drop_tables,
  };
}

}  // namespace ddlrepl::statements
