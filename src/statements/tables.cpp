// CREATE TABLE and ALTER TABLE, which also alters indexes, sequences, views and composite types.

#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/rewrite.hpp"

namespace ddlrepl::statements {
namespace {

std::vector<AlterTableCmd*> commands_of(const AlterTableStmt* statement) {
  return pg::items<AlterTableCmd>(statement->cmds);
}

void resolve_create(const CreateStmt* statement, Rewrite& rewrite) {
  rewrite.resolve_bound(statement->partbound, statement->relation);
  for (Node* element : pg::items<Node>(statement->tableElts))
    if (auto* like = AS(TableLikeClause, element)) rewrite.note_like_source(pg::find_relation(like->relation));
}

// A new partition is checked against the rows of its parent's default partition.
TableNames checked_by_create(const CreateStmt* statement) {
  return statement->partbound == nullptr ? TableNames() : TableNames{linitial_node(RangeVar, statement->inhRelations)};
}

// A detach that is concurrent leaves a CHECK constraint, and the plain one that replays it does not.
core::Strings checks_of(const RangeVar* table) {
  return pg::query_column(
      "SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I, ADD CONSTRAINT %2$I %s', conrelid::regclass, "
      "conname, pg_get_constraintdef(oid)) FROM pg_constraint c WHERE conrelid = $1::oid AND contype = 'c' "
      "AND oid = (SELECT max(oid) FROM pg_constraint WHERE conrelid = c.conrelid AND contype = 'c')",
      {std::to_string(pg::find_relation(table))});
}

void resolve_alter(const AlterTableStmt* statement, Rewrite& rewrite) {
  for (const AlterTableCmd* command : commands_of(statement)) {
    const auto* partition = AS(PartitionCmd, command->def);
    if (partition == nullptr) continue;
    rewrite.resolve_bound(partition->bound, partition->name);
    if (!partition->concurrent && command->subtype != AT_DetachPartitionFinalize) continue;
    rewrite.replace(rewrite.tokens().back().span, "");  // The last word is CONCURRENTLY or FINALIZE.
    rewrite.follow_with([name = partition->name] { return checks_of(name); });
  }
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

TableNames copies_conflicting_with_alter(AlterTableStmt* statement) {
  TableNames tables = checked_by_alter(statement);
  for (const AlterTableCmd* command : commands_of(statement)) {
    auto* key = AS(Constraint, command->def);
    if (key == nullptr || key->contype != CONSTR_FOREIGN) continue;
    key->skip_validation = true;  // The referenced rows may not be here yet, and the publisher has checked them.
    tables.push_back(key->pktable);
  }
  return tables;
}

bool alter_takes_names_away(const Node* tree) {
  return AS(AlterTableStmt, tree)->objtype == OBJECT_TYPE || pg::has_subcommand(tree, {AT_DropColumn});
}

}  // namespace

void add_tables(OperationTable& table) {
  table[T_CreateStmt] = {
      .table = [](const CreateStmt* s) { return s->relation; },
      .if_not_exists = [](const CreateStmt* s) { return s->if_not_exists; },
      .defines_columns = true,
      .resolve_text = resolve_create,
      .checked_tables = checked_by_create,
  };
  // The node begins with a CreateStmt.
  table[T_CreateForeignTableStmt] = {
      .if_not_exists = [](const CreateStmt* s) { return s->if_not_exists; },
      .resolve_text = resolve_create,
  };
  table[T_AlterTableStmt] = {
      .table = [](const AlterTableStmt* s) { return s->relation; },
      .named_objects = [](const AlterTableStmt* s) { return relation_named(s->relation); },
      .adds_if_not_exists = adds_column_if_not_exists,
      .reshapes =
          [](const Node* s) {
            return pg::has_subcommand(s, {AT_DropColumn, AT_AlterColumnType, AT_SetUnLogged});
          },
      .moves = moved_by_alter,
      .defines_columns = true,
      .roles = new_owners,
      .resolve_text = resolve_alter,
      .takes_names_away = alter_takes_names_away,
      .conflicting_copies = copies_conflicting_with_alter,
      .checked_tables = checked_by_alter,
  };
  table[T_AlterTableMoveAllStmt] = {.roles = [](const AlterTableMoveAllStmt* s) { return roles_in({s->roles}); }};
  // Subscribers have no user mapping to import through.
  table[T_ImportForeignSchemaStmt] = {.replays_from_catalogs = true};
  table[T_CreateSeqStmt] = {.if_not_exists = [](const CreateSeqStmt* s) { return s->if_not_exists; }};
  table[T_AlterSeqStmt] = {.named_objects = [](const AlterSeqStmt* s) { return relation_named(s->sequence); }};
  table[T_CreatePolicyStmt] = {.roles = [](const CreatePolicyStmt* s) { return roles_in({s->roles}); }};
  table[T_AlterPolicyStmt] = {
      .named_objects = [](const AlterPolicyStmt* s) { return relation_named(s->table); },
      .roles = [](const AlterPolicyStmt* s) { return roles_in({s->roles}); },
  };
}

}  // namespace ddlrepl::statements
