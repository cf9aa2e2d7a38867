// CREATE TABLE and ALTER TABLE, which also alters indexes, sequences, views and composite types.

#include "pg/compat.hpp"
#include "pg/sql.hpp"
#include "statements/detach.hpp"
#include "statements/families.hpp"
#include "statements/locks.hpp"
#include "statements/rewrite.hpp"
#include "statements/sequences.hpp"
#include "statements/view_columns.hpp"

namespace ddlrepl::statements {
namespace {

std::vector<AlterTableCmd*> commands_of(const AlterTableStmt* statement) {
  return pg::items<AlterTableCmd>(statement->cmds);
}

void resolve_create(const CreateStmt* statement, Rewrite& rewrite) {
  rewrite.resolve_bound(statement->partbound, statement->relation);
  for (Node* element : pg::items<Node>(statement->tableElts)) {
    const auto* like = AS(TableLikeClause, element);
    if (like == nullptr) continue;
    rewrite.note_like_source(pg::find_relation(like->relation));
    // On a subscriber the source may have more to copy: what its DBA has added, or what another session has committed
    // first. A definition cannot say which columns are inherited, nor IF NOT EXISTS, so the text is kept where that
    // matters more.
    if (statement->inhRelations == NIL && (like->options != 0 || !statement->if_not_exists))
      rewrite.send_as_definition();
  }
}

// A new partition is checked against the rows of its parent's default partition.
TableNames checked_by_create(const CreateStmt* statement) {
  return statement->partbound == nullptr ? TableNames() : TableNames{linitial_node(RangeVar, statement->inhRelations)};
}

void resolve_alter(const AlterTableStmt* statement, Rewrite& rewrite) {
  for (const AlterTableCmd* command : commands_of(statement))
    if (const auto* partition = AS(PartitionCmd, command->def))
      rewrite.resolve_bound(partition->bound, partition->name);
}

// A serial or identity column comes with a sequence.
bool may_create_sequence(const AlterTableCmd* command) {
  const auto* column = command->subtype == AT_AddColumn ? AS(ColumnDef, command->def) : nullptr;
  if (column == nullptr) return command->subtype == AT_AddIdentity;
  const auto is_identity = [](const Constraint* constraint) { return constraint->contype == CONSTR_IDENTITY; };
  return std::ranges::any_of(pg::items<Constraint>(column->constraints), is_identity) ||
         (column->typeName != nullptr && column->typeName->names != NIL &&
          strstr(strVal(llast(column->typeName->names)), "serial") != nullptr);
}

// The index that a subcommand names, or null.
const char* index_named_by(const AlterTableCmd* command) {
  if (const auto* constraint = AS(Constraint, command->def)) return constraint->indexname;
  if (const auto* identity = AS(ReplicaIdentityStmt, command->def)) return identity->name;
  return command->subtype == AT_ClusterOn ? command->name : nullptr;
}

// Renaming an index and granting on a column take no lock on the table, so its lock does not hold them up.
void lock_indexes_and_owner(const AlterTableStmt* statement, Locks& locks) {
  for (const AlterTableCmd* command : commands_of(statement)) {
    const char* index = index_named_by(command);
    if (index == nullptr && command->subtype != AT_ChangeOwner) continue;
    const Oid table = pg::find_relation(statement->relation);
    if (index != nullptr)
      locks.use(pg::relation_address(PG(get_relname_relid(index, get_rel_namespace(table)))), Aspect::name);
    else
      locks.change(pg::relation_address(table), Aspect::privileges);
  }
}

void lock_for_alter(Node* tree, Locks& locks) {
  const auto* statement = AS(AlterTableStmt, tree);
  lock_indexes_and_owner(statement, locks);
  lock_for_detach(statement, locks);
  if (std::ranges::any_of(commands_of(statement), may_create_sequence)) use_default_privileges(tree, locks);
  // A value of a row type or a composite type is sent with as many fields as the type had when it was written.
  if (!pg::has_subcommand(tree, {AT_AddColumn, AT_DropColumn})) return;
  if (const Oid top = pg::find_relation(statement->relation))
    for (Oid member : pg::with_descendants(top)) locks.change_row_type(member);
}

void keep_identity_in_bounds(const AlterTableStmt* statement, AlterTableCmd* command) {
  const Oid table = pg::find_relation(statement->relation);
  const core::Strings sequences = pg::query_column(
      "SELECT objid FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid) "
      "WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype = 'i' "
      "AND refobjid = $1::oid AND attname = $2::name",
      {std::to_string(table), command->name});
  for (const std::string& sequence : sequences)
    command->def = reinterpret_cast<Node*>(with_position_in_bounds(pg::to_oid(sequence), AS(List, command->def)));
}

// A partitioned table stores no rows. Servers before 18 ignore a change of its logging, and later ones refuse it.
void leave_out_logging_of_partitioned(AlterTableStmt* statement) {
  if (pg::compat::kMajor < 18 ||
      !pg::has_subcommand(reinterpret_cast<Node*>(statement), {AT_SetLogged, AT_SetUnLogged}))
    return;
  const Oid table = pg::find_relation(statement->relation);
  if (PG(get_rel_relkind(table)) != RELKIND_PARTITIONED_TABLE) return;
  for (AlterTableCmd* command : commands_of(statement))
    if (command->subtype == AT_SetLogged || command->subtype == AT_SetUnLogged)
      statement->cmds = PG(list_delete_ptr(statement->cmds, command));
}

void replay_alter(AlterTableStmt* statement, const Replay& replay) {
  leave_out_logging_of_partitioned(statement);
  if (statement->cmds == NIL) return;
  for (AlterTableCmd* command : commands_of(statement))
    if (command->subtype == AT_SetIdentity) keep_identity_in_bounds(statement, command);
  if (!replay_detach(statement, replay)) replay.run(reinterpret_cast<Node*>(statement));
}

RoleSpecs new_owners(const AlterTableStmt* statement) {
  RoleSpecs roles;
  for (const AlterTableCmd* command : commands_of(statement))
    if (command->subtype == AT_ChangeOwner) roles.push_back(command->newowner);
  return roles;
}

bool adds_column_if_not_exists(const AlterTableStmt* statement) {
  return std::ranges::any_of(commands_of(statement), [](const AlterTableCmd* command) {
    return command->subtype == AT_AddColumn && command->missing_ok;
  });
}

bool alter_cascades(const AlterTableStmt* statement) {
  return std::ranges::any_of(commands_of(statement),
                             [](const AlterTableCmd* command) { return command->behavior == DROP_CASCADE; });
}

Moves moved_by_alter(const AlterTableStmt* statement) {
  Moves moves;
  for (const AlterTableCmd* command : commands_of(statement)) {
    if (auto* partition = AS(PartitionCmd, command->def)) {
      moves.tables.push_back(partition->name);
      moves.changes_partitions = true;
      if (command->subtype == AT_AttachPartition) moves.attached = partition->name;
    }
    if (command->subtype == AT_SetLogged || command->subtype == AT_SetUnLogged)
      moves.tables.push_back(statement->relation);
    if (command->subtype == AT_SetUnLogged) moves.unlogged = statement->relation;
  }
  return moves;
}

TableNames checked_by_alter(const AlterTableStmt* statement) {
  TableNames tables{statement->relation};
  for (const AlterTableCmd* command : commands_of(statement))
    if (const auto* partition = AS(PartitionCmd, command->def)) tables.push_back(partition->name);
  return tables;
}

TableNames copies_conflicting_with_alter(const AlterTableStmt* statement) {
  TableNames tables = checked_by_alter(statement);
  for (const AlterTableCmd* command : commands_of(statement)) {
    const auto* key = AS(Constraint, command->def);
    if (key != nullptr && key->contype == CONSTR_FOREIGN) tables.push_back(key->pktable);
  }
  return tables;
}

bool alter_takes_names_away(const Node* tree) {
  return AS(AlterTableStmt, tree)->objtype == OBJECT_TYPE || pg::has_subcommand(tree, {AT_DropColumn});
}

// Replacing a view may add columns to its row type.
void lock_for_view(const ViewStmt* statement, Locks& locks) {
  locks.use_default_privileges(GetUserId());
  locks.use_column_types();
  if (statement->replace) locks.change_type(PG(get_rel_type_id(RangeVarGetRelid(statement->view, NoLock, true))));
}

}  // namespace

void add_tables(OperationTable& table) {
  table[T_CreateStmt] = {
      .new_name = [](const CreateStmt* s) { return s->relation; },
      .if_not_exists = [](const CreateStmt* s) { return s->if_not_exists; },
      .defines_columns = true,
      .resolve_text = resolve_create,
      .locks = use_default_privileges,
      .evaluates = always<true>,
      .checked_tables = checked_by_create,
  };
  // The node begins with a CreateStmt.
  table[T_CreateForeignTableStmt] = {
      .if_not_exists = [](const CreateStmt* s) { return s->if_not_exists; },
      .resolve_text = resolve_create,
      .locks = use_default_privileges,
  };
  table[T_AlterTableStmt] = {
      .table = [](const AlterTableStmt* s) { return s->relation; },
      .named_objects = [](const AlterTableStmt* s) { return relation_named(s->relation); },
      .adds_if_not_exists = adds_column_if_not_exists,
      .reshapes =
          [](const Node* s) {
            return pg::has_subcommand(s, {AT_DropColumn, AT_AlterColumnType, AT_SetUnLogged});
          },
      .cascades = alter_cascades,
      .moves = moved_by_alter,
      .defines_columns = true,
      .roles = new_owners,
      .resolve_text = resolve_alter,
      .locks = lock_for_alter,
      .evaluates = [](const Node* s) { return !ConcurrentDetach::is_one(s); },
      .has_effect_at_first_commit = ConcurrentDetach::is_one,
      .afterwards = remove_detach_guard,
      .replay = replay_alter,
      .takes_names_away = alter_takes_names_away,
      .conflicting_copies = copies_conflicting_with_alter,
      .checked_tables = checked_by_alter,
  };
  table[T_AlterTableMoveAllStmt] = {.roles = [](const AlterTableMoveAllStmt* s) { return roles_in({s->roles}); }};
  // Subscribers have no user mapping to import through.
  table[T_ImportForeignSchemaStmt] = {.replays_from_catalogs = true, .locks = use_default_privileges};
  table[T_ViewStmt] = {
      .new_name = [](const ViewStmt* s) { return s->view; },
      .resolve_text = [](const ViewStmt* s, Rewrite& rewrite) { spell_out_view_columns(s->query, rewrite); },
      .locks = lock_for_view,
  };
  table[T_CreateTrigStmt] = {.table = [](const CreateTrigStmt* s) { return s->relation; }};
  table[T_RuleStmt] = {.table = [](const RuleStmt* s) { return s->relation; }};
  table[T_CreatePolicyStmt] = {
      .table = [](const CreatePolicyStmt* s) { return s->table; },
      .roles = [](const CreatePolicyStmt* s) { return roles_in({s->roles}); },
  };
  table[T_AlterPolicyStmt] = {
      .named_objects = [](const AlterPolicyStmt* s) { return relation_named(s->table); },
      .roles = [](const AlterPolicyStmt* s) { return roles_in({s->roles}); },
  };
}

}  // namespace ddlrepl::statements
