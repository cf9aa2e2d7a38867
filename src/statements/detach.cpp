#include "statements/detach.hpp"

#include "pg/sql.hpp"
#include "statements/locks.hpp"
#include "statements/replay.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/partition.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
}

namespace ddlrepl::statements {
namespace {

constexpr const char* kGuard = "refuse_pending_detach";

// The grammar allows no other subcommand beside a detach.
AlterTableCmd* only_command(const AlterTableStmt* statement) {
  return list_length(statement->cmds) == 1 ? linitial_node(AlterTableCmd, statement->cmds) : nullptr;
}

// Null unless the statement is one of the two steps.
PartitionCmd* step_of(const AlterTableStmt* statement) {
  const AlterTableCmd* command = statement == nullptr ? nullptr : only_command(statement);
  auto* partition = command == nullptr ? nullptr : AS(PartitionCmd, command->def);
  return partition != nullptr && (partition->concurrent || command->subtype == AT_DetachPartitionFinalize) ? partition
                                                                                                           : nullptr;
}

// pgoutput looks for the root of a partition under such a publication, and a pending one has none.
bool decoding_would_crash() {
  return std::ranges::any_of(*catalog::publications(), [](const catalog::Publication& publication) {
    return publication.all_tables && publication.via_root;
  });
}

// Capture also goes on under the objects of version 1.0, where this is invalid.
Oid guard_function() {
  const auto functions = objects_named(core::NameKind::function, kGuard, {pg::find_schema(store::kSchema)});
  return functions.empty() ? InvalidOid : functions.front().objectId;
}

// An internal trigger is neither dumped nor shown by psql.
void add_guard(Oid partition, Oid function, bool for_each_row, int16 events) {
  pg::guarded([&] {
    CreateTrigStmt* trigger = makeNode(CreateTrigStmt);
    trigger->trigname = pstrdup(kGuard);
    trigger->row = for_each_row;
    trigger->timing = TRIGGER_TYPE_BEFORE;
    trigger->events = events;
    CreateTriggerFiringOn(trigger, nullptr, partition, InvalidOid, InvalidOid, InvalidOid, function, InvalidOid,
                          nullptr, true, false, TRIGGER_FIRES_ALWAYS);
    CommandCounterIncrement();
  });
}

// Unlike the server's own test, this does not fail for a table that another session has just detached or dropped.
bool is_pending(Oid partition) {
  const pg::OpenRelation catalog(InheritsRelationId, AccessShareLock);
  pg::Scan scan(catalog, InheritsRelidSeqnoIndexId, {{Anum_pg_inherits_inhrelid, F_OIDEQ, ObjectIdGetDatum(partition)}},
                nullptr);
  HeapTuple row = scan.next();
  return row != nullptr && pg::form<Form_pg_inherits>(row)->inhdetachpending;
}

// Returns false if the table is not a partition of this parent.
bool set_pending(Oid parent, Oid partition, bool pending) {
  const pg::OpenRelation catalog(InheritsRelationId, RowExclusiveLock);
  pg::Scan scan(catalog, InheritsRelidSeqnoIndexId, {{Anum_pg_inherits_inhrelid, F_OIDEQ, ObjectIdGetDatum(partition)}},
                nullptr);
  HeapTuple row = scan.next();
  if (row == nullptr || pg::form<Form_pg_inherits>(row)->inhparent != parent || !PG(get_rel_relispartition(partition)))
    return false;
  pg::guarded([&] {
    HeapTuple changed = heap_copytuple(row);
    pg::form<Form_pg_inherits>(changed)->inhdetachpending = pending;
    CatalogTupleUpdate(catalog.get(), &changed->t_self, changed);
    CacheInvalidateRelcacheByRelid(parent);
    CacheInvalidateRelcacheByRelid(partition);
    CommandCounterIncrement();
  });
  return true;
}

void run_plain_detach(AlterTableStmt* statement, const Replay& replay) {
  auto* plain = static_cast<AlterTableStmt*>(PG(copyObjectImpl(statement)));
  step_of(plain)->concurrent = false;
  only_command(plain)->subtype = AT_DetachPartition;
  replay.run(reinterpret_cast<Node*>(plain));
}

void replay_step(AlterTableStmt* statement, const PartitionCmd* step, const Replay& replay) {
  const Oid parent = PG(AlterTableLookupRelation(statement, ShareUpdateExclusiveLock));
  if (!OidIsValid(parent)) return;
  const Oid partition = PG(RangeVarGetRelid(step->name, ShareUpdateExclusiveLock, false));
  if (step->concurrent) {
    // A node that passes rows on by their root cannot have a pending partition. A plain detach reports any mismatch.
    if (decoding_would_crash() || !set_pending(parent, partition, true)) run_plain_detach(statement, replay);
    return;
  }
  // FINALIZE waits for every older query in the database, so it is used only where the parent cannot be locked.
  const bool needs_weak_lock = is_held_by_later_commit(parent, AccessExclusiveLock);
  if (!set_pending(parent, partition, needs_weak_lock)) return;  // The first step has detached it.
  needs_weak_lock ? replay.run(reinterpret_cast<Node*>(statement)) : run_plain_detach(statement, replay);
}

// The first step adds a check beside the partition's writers, because the partition's bound implies it.
bool replay_check_beside_writers(AlterTableStmt* statement) {
  const AlterTableCmd* command = only_command(statement);
  const auto* check = command == nullptr ? nullptr : AS(Constraint, command->def);
  if (check == nullptr || check->contype != CONSTR_CHECK) return false;
  const Oid table = pg::find_relation(statement->relation);
  if (!PG(get_rel_relispartition(table)) || !is_held_by_later_commit(table, AccessExclusiveLock)) return false;
  pg::guarded([&] {
    AlterTableUtilityContext context{};
    context.queryString = "";
    context.relid = AlterTableLookupRelation(statement, ShareUpdateExclusiveLock);
    AlterTable(statement, ShareUpdateExclusiveLock, &context);
  });
  return true;
}

}  // namespace

bool ConcurrentDetach::is_one(const Node* tree) {
  const PartitionCmd* step = step_of(AS(AlterTableStmt, tree));
  return step != nullptr && step->concurrent;
}

ConcurrentDetach::ConcurrentDetach(const AlterTableStmt* statement)
    : parent_(pg::find_relation(statement->relation)), partition_(pg::find_relation(step_of(statement)->name)) {}

std::string ConcurrentDetach::statement_ending_in(const char* word) const {
  return "ALTER TABLE " + pg::qualified(pg::name_of(parent_)) + " DETACH PARTITION " +
         pg::qualified(pg::name_of(partition_)) + ' ' + word;
}

// The server adds a check like the partition's bound, unless the partition has one that implies it.
core::Strings ConcurrentDetach::first_step(const Objects& created) const {
  core::Strings steps;
  for (const ObjectAddress& object : created)
    if (object.classId == ConstraintRelationId)
      core::add_all(steps, pg::query_column("SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, "
                                            "conname, pg_get_constraintdef(oid)) FROM pg_constraint "
                                            "WHERE oid = $1::oid AND conrelid = $2::oid",
                                            {std::to_string(object.objectId), std::to_string(partition_)}));
  steps.push_back(statement_ending_in("CONCURRENTLY"));
  return steps;
}

core::Strings ConcurrentDetach::second_step() const { return {statement_ending_in("FINALIZE")}; }

void ConcurrentDetach::guard_partition() const {
  if (!decoding_would_crash() || PG(get_rel_relkind(partition_)) != RELKIND_RELATION) return;
  const Oid function = guard_function();
  if (!OidIsValid(function)) return;
  const pg::OwnWork unreported;
  add_guard(partition_, function, true, TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE);
  add_guard(partition_, function, false, TRIGGER_TYPE_TRUNCATE);
}

std::vector<core::QualifiedName> partitions_still_attached(Oid table) {
  std::vector<core::QualifiedName> names;
  if (PG(get_rel_relkind(table)) != RELKIND_PARTITIONED_TABLE) return names;
  for (Oid member : pg::oids(PG(find_all_inheritors(table, NoLock, nullptr))))
    if (member != table && is_pending(member)) names.push_back(pg::name_of(member));
  return names;
}

void with_partitions_attached(const std::vector<core::QualifiedName>& partitions,
                              const std::function<void()>& statement) {
  std::map<Oid, Oid> parents;
  for (const core::QualifiedName& name : partitions) {
    const Oid partition = pg::find_relation(name);
    if (is_pending(partition)) parents[partition] = PG(get_partition_parent(partition, true));
  }
  for (const auto& [partition, parent] : parents) set_pending(parent, partition, false);
  statement();
  if (!parents.empty()) PG(CommandCounterIncrement());
  for (const auto& [partition, parent] : parents) set_pending(parent, partition, true);
}

// Rows that are sent under the root's name must arrive while the subscriber still routes them to this partition.
void lock_for_detach(const AlterTableStmt* statement, Locks& locks) {
  const PartitionCmd* step = step_of(statement);
  if (step == nullptr || !step->concurrent ||
      !locks.may_change(pg::relation_address(pg::find_relation(statement->relation))))
    return;
  locks.exclude_writers_under_root(pg::find_relation(step->name));
}

bool replay_detach(AlterTableStmt* statement, const Replay& replay) {
  const PartitionCmd* step = step_of(statement);
  if (step == nullptr) return replay_check_beside_writers(statement);
  replay_step(statement, step, replay);
  return true;
}

void remove_detach_guard(const AlterTableStmt* statement) {
  const PartitionCmd* step = step_of(statement);
  const Oid function = step == nullptr ? InvalidOid : guard_function();
  if (!OidIsValid(function)) return;
  const pg::OwnWork unreported;
  for (const std::string& oid :
       pg::query_column("SELECT oid FROM pg_trigger WHERE tgrelid = $1::oid AND tgfoid = $2::oid",
                        {std::to_string(pg::find_relation(step->name)), std::to_string(function)})) {
    const ObjectAddress trigger{TriggerRelationId, pg::to_oid(oid), 0};
    PG(performDeletion(&trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL));
  }
}

SQL_FUNCTION(ddlrepl_refuse_pending_detach) {
  if (!CALLED_AS_TRIGGER(fcinfo))
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
              .text = "ddlrepl.refuse_pending_detach is a trigger function"});
  const auto* trigger = reinterpret_cast<TriggerData*>(fcinfo->context);
  const Oid table = RelationGetRelid(trigger->tg_relation);
  if (trigger->tg_relation->rd_rel->relispartition && PG(PartitionHasPendingDetach(table)) && decoding_would_crash())
    pg::fail(
        {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .text = "cannot write to partition " + pg::quoted(pg::name_of(table).text()) + " while its detach is pending",
         .hint = "Wait for the detach to end, or complete it with ALTER TABLE ... DETACH PARTITION ... FINALIZE.",
         .detail = "The server would crash when it sends the change under publish_via_partition_root."});
  return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple : trigger->tg_trigtuple);
}

}  // namespace ddlrepl::statements
