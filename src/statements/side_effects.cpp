#include "statements/side_effects.hpp"

#include "core/index_comments.hpp"
#include "pg/compat.hpp"
#include "pg/sql.hpp"
#include "pg/triggers.hpp"

extern "C" {
#include "nodes/makefuncs.h"
}

namespace ddlrepl::statements {
namespace {

constexpr int kFirstThatRenamesCopiedTriggers = 15;
constexpr int kFirstWithDependentMultiranges = 17;

// Whether only one of the two nodes has a change that came with `major`.
bool lies_between(const Replay& replay, int major) {
  return replay.publisher_major != 0 && (replay.publisher_major < major) != (pg::compat::kMajor < major);
}

// Triggers fire in the order of their names, so those of the partitions' copies matter.
void rename_trigger(RenameStmt* rename, const Replay& replay) {
  const pg::Rows copies = pg::query(R"(
    WITH RECURSIVE tree AS (
      SELECT oid, tgname, tgrelid FROM pg_trigger WHERE tgrelid = $1::oid AND tgname = $2::name
      UNION ALL
      SELECT t.oid, t.tgname, t.tgrelid FROM tree JOIN pg_trigger t ON t.tgparentid = tree.oid)
    SELECT * FROM tree WHERE tgrelid <> $1::oid)",
                                    {std::to_string(pg::find_relation(rename->relation)), rename->subname});
  replay.run(reinterpret_cast<Node*>(rename));
  PG(CommandCounterIncrement());
  for (const core::Strings& copy : copies) {
    PG(LockRelationOid(pg::to_oid(copy[2]), AccessExclusiveLock));
    pg::set_trigger_name(pg::to_oid(copy[0]),
                         replay.publisher_major < kFirstThatRenamesCopiedTriggers ? copy[1] : rename->newname);
  }
}

bool changes_a_type(const AlterTableStmt* alter) {
  return alter != nullptr &&
         std::ranges::count(pg::items<AlterTableCmd>(alter->cmds), AT_AlterColumnType, &AlterTableCmd::subtype) > 0;
}

void change_type(Node* tree, const Replay& replay) {
  const char* copies_comments = replay.publisher_major < core::kFirstMajorWithoutCopiedComments ? "true" : "false";
  const core::Strings older = pg::query_column(core::kCommentsForPartitionIndexes, {copies_comments});
  replay.run(tree);
  PG(CommandCounterIncrement());
  for (const core::Strings& index : pg::query(core::kCommentsForPartitionIndexes, {copies_comments}))
    if (!core::contains(older, index[0])) pg::query(index[1]);
}

// Null unless the name is that of a range type.
List* multirange_of(const Node* name) {
  const Oid range = pg::find_object(OBJECT_TYPE, PG(makeTypeNameFromNameList(castNode(List, name)))).objectId;
  const Oid multirange = PG(get_range_multirange(range));
  if (!OidIsValid(multirange)) return NIL;
  const auto* type = pg::cached<Form_pg_type>(TYPEOID, multirange);
  return PG(
      list_make2(makeString(get_namespace_name(type->typnamespace)), makeString(pstrdup(NameStr(type->typname)))));
}

// On the publisher, a multirange has the owner and the privileges of its range. The other way round, this server
// cannot keep them apart.
void include_multiranges(Node* tree, const Replay& replay) {
  if (auto* grant = AS(GrantStmt, tree); grant != nullptr && grant->objtype == OBJECT_TYPE)
    for (const Node* name : pg::items<Node>(grant->objects))
      if (List* multirange = multirange_of(name)) grant->objects = PG(lappend(grant->objects, multirange));
  if (const auto* alter = AS(AlterOwnerStmt, tree); alter != nullptr && alter->objectType == OBJECT_TYPE)
    if (List* multirange = multirange_of(alter->object)) {
      auto* same = static_cast<AlterOwnerStmt*>(PG(copyObjectImpl(alter)));
      same->object = reinterpret_cast<Node*>(multirange);
      replay.run(reinterpret_cast<Node*>(same));
    }
}

}  // namespace

void run_with_publishers_side_effects(Node* tree, const Replay& replay) {
  if (auto* rename = AS(RenameStmt, tree); rename != nullptr && rename->renameType == OBJECT_TRIGGER &&
                                           lies_between(replay, kFirstThatRenamesCopiedTriggers))
    return rename_trigger(rename, replay);
  if (lies_between(replay, core::kFirstMajorWithoutCopiedComments) && changes_a_type(AS(AlterTableStmt, tree)))
    return change_type(tree, replay);
  if (pg::compat::kMajor < kFirstWithDependentMultiranges && lies_between(replay, kFirstWithDependentMultiranges))
    include_multiranges(tree, replay);
  replay.run(tree);
}

}  // namespace ddlrepl::statements
