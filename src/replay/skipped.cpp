#include "replay/skipped.hpp"

#include "catalog/subjects.hpp"
#include "core/rules.hpp"
#include "pg/sql.hpp"
#include "replay/rules.hpp"
#include "statements/operations.hpp"
#include "store/empty_tables.hpp"
#include "store/extension.hpp"

namespace ddlrepl::replay {
namespace {

using core::Action;
using core::Object;

enum Column { kType = 1, kIdentity, kSchemaName, kTable, kRule };

bool is_same(const Object& a, const Object& b) { return a.type == b.type && a.identity == b.identity; }

bool belongs_to(const Object& object, const Object& whole) {
  if (whole.schema.empty() || object.schema != whole.schema) return false;
  if (whole.type == "schema") return true;
  return !whole.table.empty() && object.table == whole.table &&
         whole.identity == pg::qualified({whole.schema, whole.table});
}

// Such a statement makes its objects anew, so an entry of the same name is out of date.
bool only_creates(const core::Event& event) {
  return std::ranges::all_of(event.context.objects(),
                             [](const Object& object) { return object.action == Action::created; });
}

// The identity of an object that has got another schema, table or name.
std::string identity_after(const Object& before, const Object& now) {
  if (now.type == "schema") return pg::identifier(now.schema);
  const std::string qualified = pg::qualified({before.schema, before.name});
  if (before.identity.starts_with(qualified))
    return pg::qualified({now.schema, now.name}) + before.identity.substr(qualified.size());
  if (!now.table.empty()) return pg::identifier(now.name) + " on " + pg::qualified({now.schema, now.table});
  return before.identity == pg::identifier(before.name) ? pg::identifier(now.name) : before.identity;
}

// The trigger, rule, constraint or index that a subcommand of ALTER TABLE names, or null.
const char* part_named_by(const AlterTableCmd* command) {
  static const std::set<AlterTableType> kAboutParts{AT_DropConstraint,   AT_ValidateConstraint, AT_ClusterOn,
                                                    AT_EnableTrig,       AT_EnableAlwaysTrig,   AT_EnableReplicaTrig,
                                                    AT_DisableTrig,      AT_EnableRule,         AT_DisableRule,
                                                    AT_EnableAlwaysRule, AT_EnableReplicaRule};
  return kAboutParts.contains(command->subtype) ? command->name : nullptr;
}

bool renames_part(const RenameStmt* rename) {
  const ObjectType type = rename->renameType;
  return type == OBJECT_TRIGGER || type == OBJECT_POLICY || type == OBJECT_RULE || type == OBJECT_TABCONSTRAINT;
}

void forget(const Object& object) {
  const store::OwnTablesAccess access;
  pg::query("DELETE FROM ddlrepl.skipped_objects WHERE type = $1 AND identity = $2", {object.type, object.identity});
}

}  // namespace

SkippedObjects::SkippedObjects() {
  const pg::OpenRelation table(store::own_relation("skipped_objects"), AccessShareLock);
  if (store::is_empty(table)) return;
  pg::Scan scan(table);
  while (HeapTuple row = scan.next()) {
    const auto text = [&](Column column) { return pg::text_of(table.field(row, column).value()); };
    Object object{.type = text(kType), .identity = text(kIdentity), .schema = text(kSchemaName), .table = text(kTable)};
    object.name = core::own_name(object);
    entries_.push_back({std::move(object), DatumGetInt64(table.field(row, kRule).value())});
  }
}

const SkippedObjects::Entry* SkippedObjects::find(const Object& object, bool itself) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return is_same(object, entry.object) ? itself : belongs_to(object, entry.object);
  });
  return found == entries_.end() ? nullptr : &*found;
}

int64 SkippedObjects::rule_for(const core::Event& event) const {
  const auto& objects = event.context.objects();
  if (empty() || objects.empty()) return 0;
  const bool itself = !only_creates(event);
  const Entry* first = find(objects.front(), itself);
  return first != nullptr &&
                 std::ranges::all_of(objects, [&](const Object& object) { return find(object, itself) != nullptr; })
             ? first->rule
             : 0;
}

void SkippedObjects::remove_from(core::Event& event) const {
  if (auto* change = std::get_if<core::SchemaChange>(&event.context.body))
    std::erase_if(change->objects, [&](const Object& object) { return find(object, true) != nullptr; });
}

bool SkippedObjects::has_part(const RangeVar* table, const char* name) const {
  const Oid oid = name == nullptr ? InvalidOid : pg::find_relation(table);
  if (!OidIsValid(oid)) return false;
  const core::QualifiedName owner = pg::name_of(oid);
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.object.name == name && entry.object.table == owner.name && entry.object.schema == owner.schema;
  });
}

bool SkippedObjects::remove_from(Node* tree, const core::Event& event) const {
  if (empty()) return true;
  if (const auto* rename = AS(RenameStmt, tree))
    return !renames_part(rename) || !has_part(rename->relation, rename->subname);
  if (const auto* policy = AS(AlterPolicyStmt, tree)) return !has_part(policy->table, policy->policy_name);
  if (auto* alter = AS(AlterTableStmt, tree)) {
    for (AlterTableCmd* command : pg::items<AlterTableCmd>(alter->cmds))
      if (has_part(alter->relation, part_named_by(command))) alter->cmds = PG(list_delete_ptr(alter->cmds, command));
    return alter->cmds != NIL;
  }
  auto* drop = AS(DropStmt, tree);
  auto* grant = AS(GrantStmt, tree);
  if (drop == nullptr && grant == nullptr) return true;
  List*& list = drop != nullptr ? drop->objects : grant->objects;
  const std::vector<Node*> names = pg::items<Node>(list);
  const statements::Objects named = statements::named_objects(tree);
  auto skipped = std::ranges::count_if(event.context.objects(),
                                       [&](const Object& object) { return find(object, true) != nullptr; });
  // If more of them are missing than were skipped, the rest still make the statement fail.
  for (std::size_t i = 0; i < std::min(named.size(), names.size()); i++)
    if (!OidIsValid(named[i].objectId) && skipped-- > 0) list = PG(list_delete_ptr(list, names[i]));
  return list != NIL;
}

void SkippedObjects::add(const Object& object, int64 rule) {
  const store::OwnTablesAccess access;
  pg::query("INSERT INTO ddlrepl.skipped_objects VALUES ($1, $2, $3, $4, $5::bigint) ON CONFLICT DO NOTHING",
            {object.type, object.identity, object.schema, object.table, std::to_string(rule)});
  entries_.push_back({object, rule});
  entries_.back().object.name = core::own_name(object);
}

void SkippedObjects::revise(const std::function<bool(Object&)>& edit) {
  for (Entry& entry : std::exchange(entries_, {})) {
    const Object& before = entry.object;
    Object now = before;
    const bool stays = edit(now);
    if (stays && now.schema == before.schema && now.table == before.table && now.name == before.name) {
      entries_.push_back(std::move(entry));
      continue;
    }
    forget(before);
    now.identity = identity_after(before, now);
    if (stays) add(now, entry.rule);
  }
}

void SkippedObjects::follow_statement(const Node* tree, const Object& target) {
  const auto* rename = AS(RenameStmt, tree);
  const auto* move = AS(AlterObjectSchemaStmt, tree);
  const auto* alter = AS(AlterTableStmt, tree);
  if (rename != nullptr && (rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE)) return;
  revise([&](Object& object) {
    const bool same = is_same(object, target);
    const bool inside = belongs_to(object, target);
    if (move != nullptr && (same || inside)) object.schema = move->newschema;
    if (rename != nullptr && renames_part(rename)) {
      if (inside && object.name == rename->subname) object.name = rename->newname;
    } else if (rename != nullptr) {
      if (inside) (target.type == "schema" ? object.schema : object.table) = rename->newname;
      if (same) object.name = rename->newname;
    }
    return alter == nullptr || !inside ||
           std::ranges::none_of(pg::items<AlterTableCmd>(alter->cmds), [&](const AlterTableCmd* command) {
             return command->subtype == AT_DropConstraint && object.name == command->name;
           });
  });
}

// A partition gets its parent's indexes, triggers and constraints, and so lacks those that the parent lacks.
int64 SkippedObjects::rule_of_ancestor(const Object& object) const {
  const Oid table = pg::find_relation({object.schema, object.table});
  for (Oid ancestor : pg::ancestors_of(table)) {
    const core::QualifiedName name = pg::name_of(ancestor);
    for (const auto& [skipped, rule] : entries_)
      if (skipped.schema == name.schema && skipped.table == name.name && skipped.type.ends_with(object.type))
        return rule;
  }
  return 0;
}

void SkippedObjects::follow(const core::Event& event, int64 rule, const std::vector<ObjectAddress>& created) {
  const auto& objects = event.context.objects();
  if (objects.empty()) return;
  if (!empty()) follow_statement(parse_statement(event), objects.front());
  const auto made_here = catalog::subjects_for(created, Action::created, {});
  const auto was_made = [&](const Object& object) {
    return std::ranges::any_of(made_here, [&](const catalog::Subject& made) { return is_same(made.object, object); });
  };
  revise([&](const Object& skipped) {
    return !was_made(skipped) && std::ranges::none_of(objects, [&](const Object& object) {
      return object.action == Action::dropped && (is_same(skipped, object) || belongs_to(skipped, object));
    });
  });
  for (const Object& object : objects) {
    if (object.action != Action::created || was_made(object)) continue;
    // ALTER TABLE also makes the indexes and constraints of a column again, and this node still has those.
    const bool exists = !object.name.empty() && object.type.ends_with("index") &&
                        OidIsValid(pg::find_relation({object.schema, object.name}));
    if (const int64 cause = rule != 0 ? rule : rule_of_ancestor(object); cause != 0 && !exists) add(object, cause);
  }
}

}  // namespace ddlrepl::replay
