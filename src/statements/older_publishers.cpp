#include "statements/older_publishers.hpp"

#include "core/schema.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/older_role_rules.hpp"

namespace ddlrepl::statements {
namespace {

constexpr int kFirstWithUnloggedSequences = 15;
constexpr int kFirstWithDomainNotNullNames = 17;
constexpr int kFirstWithNotNullNames = 18;
constexpr int kFirstWithoutUnloggedPartitioned = 18;

// Whether this server has a change that came with `major`, and the publisher does not.
bool crosses(const Replay& replay, int major) {
  return replay.publisher_major != 0 && replay.publisher_major < major && major <= pg::compat::kMajor;
}

// The constraints and the columns that a statement defines.
std::vector<Node*> elements_of(Node* tree) {
  if (const auto* create = AS(CreateStmt, tree)) return pg::items<Node>(create->tableElts);
  if (const auto* create = AS(CreateForeignTableStmt, tree)) return pg::items<Node>(create->base.tableElts);
  if (const auto* create = AS(CreateDomainStmt, tree)) return pg::items<Node>(create->constraints);
  if (const auto* alter = AS(AlterDomainStmt, tree)) return {alter->def};
  std::vector<Node*> elements;
  if (const auto* alter = AS(AlterTableStmt, tree))
    for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds)) elements.push_back(command->def);
  return elements;
}

std::vector<Constraint*> constraints_defined_by(Node* tree) {
  std::vector<Constraint*> constraints;
  for (Node* element : elements_of(tree)) {
    if (auto* constraint = AS(Constraint, element)) constraints.push_back(constraint);
    if (const auto* column = AS(ColumnDef, element))
      std::ranges::copy(pg::items<Constraint>(column->constraints), std::back_inserter(constraints));
  }
  return constraints;
}

// The names that a statement gives to a constraint, or by which it looks for one.
std::set<std::string> constraint_names_in(Node* tree) {
  std::set<std::string> names;
  for (const Constraint* constraint : constraints_defined_by(tree))
    names.insert(pg::str(constraint->conname != nullptr ? constraint->conname : constraint->indexname));
  if (const auto* rename = AS(RenameStmt, tree)) names.insert(rename->newname);
  if (const auto* alter = AS(AlterDomainStmt, tree)) names.insert(pg::str(alter->name));
  if (const auto* alter = AS(AlterTableStmt, tree))
    for (const AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds))
      if (command->subtype == AT_DropConstraint) names.insert(command->name);
  names.erase("");
  return names;
}

// This server has named constraints that have another name on the publisher, or none: NOT NULL, and the parts of a
// foreign key for each referenced partition. One that has a name which the statement uses gets out of its way.
void free_constraint_names(Node* tree) {
  const std::set<std::string> names = constraint_names_in(tree);
  if (names.empty()) return;
  core::Strings owners;
  for (const ObjectAddress& object : named_objects(tree)) {
    if (object.classId == TypeRelationId) owners.push_back(std::to_string(object.objectId));
    if (!pg::is_relation(object) || !OidIsValid(object.objectId)) continue;
    const Oid indexed = PG(IndexGetRelation(object.objectId, true));
    for (Oid table : pg::with_descendants(OidIsValid(indexed) ? indexed : object.objectId))
      owners.push_back(std::to_string(table));
  }
  for (const core::Strings& row : pg::query(
           R"(
         SELECT c.oid, c.conname, c.connamespace FROM pg_constraint c LEFT JOIN pg_constraint p ON p.oid = c.conparentid
         WHERE (c.contype = 'n' OR c.confrelid <> p.confrelid) AND c.conname = ANY ($1::name[])
           AND greatest(c.conrelid, c.contypid) = ANY (string_to_array($2, ',')::oid[]))",
           {pg::text_of(pg::to_text_array({names.begin(), names.end()}), TEXTARRAYOID), core::join(owners, ",")})) {
    PG(RenameConstraintById(pg::to_oid(row[0]),
                            ChooseConstraintName(row[1].c_str(), nullptr, "implied", pg::to_oid(row[2]), NIL)));
    PG(CommandCounterIncrement());
  }
}

void adapt_definition(Node* tree, const Replay& replay) {
  // Such a table stores no rows, and its partitions do not take its persistence on.
  if (auto* create = AS(CreateStmt, tree); pg::compat::kMajor >= kFirstWithoutUnloggedPartitioned &&
                                           create != nullptr && create->partspec != nullptr &&
                                           create->relation->relpersistence == RELPERSISTENCE_UNLOGGED)
    create->relation->relpersistence = RELPERSISTENCE_PERMANENT;
  if (const auto* schema = AS(CreateSchemaStmt, tree))
    for (Node* element : pg::items<Node>(schema->schemaElts)) adapt_definition(element, replay);
  const auto* rename = AS(RenameStmt, tree);
  const bool is_on_domain = IsA(tree, CreateDomainStmt) || IsA(tree, AlterDomainStmt) ||
                            (rename != nullptr && rename->renameType == OBJECT_DOMCONSTRAINT);
  if (!crosses(replay, is_on_domain ? kFirstWithDomainNotNullNames : kFirstWithNotNullNames)) return;
  // The publisher has ignored these names, so they need not be unique.
  for (Constraint* constraint : constraints_defined_by(tree))
    if (constraint->contype == CONSTR_NOTNULL) constraint->conname = nullptr;
  free_constraint_names(tree);
}

// This server makes an unlogged table's sequences unlogged too, so that they would begin again after a crash.
void keep_sequences_logged(Node* tree, const char* schema = nullptr) {
  if (const auto* create = AS(CreateSchemaStmt, tree); create != nullptr && create->schemaname != nullptr)
    for (Node* element : pg::items<Node>(create->schemaElts)) keep_sequences_logged(element, create->schemaname);
  const auto* create = AS(CreateStmt, tree);
  const auto* alter = AS(AlterTableStmt, tree);
  if (create == nullptr && alter == nullptr) return;
  PG(CommandCounterIncrement());
  const RangeVar* name = create != nullptr ? create->relation : alter->relation;
  const Oid table = schema != nullptr ? pg::find_relation({schema, name->relname}) : pg::find_relation(name);
  if (PG(get_rel_relkind(table)) != RELKIND_RELATION || PG(get_rel_persistence(table)) != RELPERSISTENCE_UNLOGGED)
    return;
  for (Oid sequence : pg::oids(PG(getOwnedSequences(table))))
    if (PG(get_rel_persistence(sequence)) == RELPERSISTENCE_UNLOGGED)
      pg::query("ALTER SEQUENCE " + pg::qualified(pg::name_of(sequence)) + " SET LOGGED");
}

bool is_all_on_tables(const GrantStmt* grant) {
  return grant != nullptr && grant->objtype == OBJECT_TABLE && grant->privileges == NIL;
}

// ALL does not include MAINTAIN on the publisher. No later REVOKE of the other privileges would take it away.
void list_all_but_maintain(GrantStmt* grant) {
  for (const char* name : {"select", "insert", "update", "delete", "truncate", "references", "trigger"}) {
    auto* privilege = PG(makeNode(AccessPriv));
    privilege->priv_name = PG(pstrdup(name));
    grant->privileges = PG(lappend(grant->privileges, privilege));
  }
}

// GRANT ... ON TABLE may name sequences too, on which ALL means other privileges.
void grant_all_but_maintain(GrantStmt* grant, const Replay& replay) {
  if (grant->targtype == ACL_TARGET_OBJECT) {
    auto* on_sequences = static_cast<GrantStmt*>(PG(copyObjectImpl(grant)));
    on_sequences->objects = NIL;
    for (RangeVar* name : pg::items<RangeVar>(std::exchange(grant->objects, NIL))) {
      const Oid relation = pg::find_relation(name);
      List*& list = PG(get_rel_relkind(relation)) == RELKIND_SEQUENCE ? on_sequences->objects : grant->objects;
      list = PG(lappend(list, name));
    }
    if (on_sequences->objects != NIL) replay.run(reinterpret_cast<Node*>(on_sequences));
  }
  list_all_but_maintain(grant);
  if (grant->objects != NIL) replay.run(reinterpret_cast<Node*>(grant));
}

// On the publisher, an owner without privileges may still vacuum its table and refresh its view.
void leave_maintain_to_owners(GrantStmt* revoke) {
  Node* tree = reinterpret_cast<Node*>(revoke);
  std::set<Oid> losers;
  for (const RoleSpec* role : pg::items<RoleSpec>(revoke->grantees))
    if (role->roletype != ROLESPEC_PUBLIC) losers.insert(PG(get_rolespec_oid(role, true)));
  PG(CommandCounterIncrement());
  for (const ObjectAddress& object : operations_for(tree).granted_objects(tree)) {
    const auto* table = pg::cached<Form_pg_class>(RELOID, object.objectId);
    if (table->relkind != RELKIND_SEQUENCE && losers.contains(table->relowner))
      pg::query("GRANT MAINTAIN ON " + pg::qualified(pg::name_of(object.objectId)) + " TO " +
                pg::identifier(pg::role_name(table->relowner)));
  }
}

void run_without_maintain(Node* tree, const Replay& replay) {
  if (auto* defaults = AS(AlterDefaultPrivilegesStmt, tree);
      defaults != nullptr && is_all_on_tables(defaults->action) && defaults->action->is_grant)
    list_all_but_maintain(defaults->action);
  if (const auto* schema = AS(CreateSchemaStmt, tree))
    for (Node* element : pg::items<Node>(schema->schemaElts))
      if (auto* grant = AS(GrantStmt, element); is_all_on_tables(grant)) list_all_but_maintain(grant);
  auto* grant = AS(GrantStmt, tree);
  if (!is_all_on_tables(grant)) return replay.run(tree);
  if (grant->is_grant) return grant_all_but_maintain(grant, replay);
  replay.run(tree);
  leave_maintain_to_owners(grant);
}

}  // namespace

void run_as_publisher_did(Node* tree, const Replay& replay) {
  if (class_of(tree) == core::StatementClass::role)
    return crosses(replay, core::kFirstMajorWithGrantors) ? run_under_older_role_rules(tree, replay) : replay.run(tree);
  adapt_definition(tree, replay);
  crosses(replay, core::kFirstMajorWithMaintain) ? run_without_maintain(tree, replay) : replay.run(tree);
  if (crosses(replay, kFirstWithUnloggedSequences)) keep_sequences_logged(tree);
}

}  // namespace ddlrepl::statements
