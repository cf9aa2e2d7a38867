#include "catalog/changes.hpp"

#include "pg/compat.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_largeobject_metadata.h"
}

namespace ddlrepl::catalog {
namespace {

const Grantees kAllGrantees;

// An account with more values than this is cut short, so that no statement is refused for the size of its event.
constexpr std::size_t kMostValues = 200000;

// False for what stays on one node, and for catalogs that only add to another object.
bool is_compared(Oid catalog) {
  return is_objectclass_supported(catalog) && !IsSharedRelation(catalog) && catalog != ExtensionRelationId &&
         catalog != PublicationRelationId && catalog != LargeObjectMetadataRelationId;
}

// Major versions differ in which of these constraints they make.
bool is_implied_constraint(const ObjectAddress& object) {
  if (object.classId != ConstraintRelationId) return false;
  const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
  return constraint == nullptr || constraint->contype == 'n' || OidIsValid(constraint->conparentid);
}

// An object that a table gets from its parent, which may have it from this node's DBA.
bool is_inherited(const Subject& subject) {
  if (subject.address.classId == ConstraintRelationId &&
      pg::cached<Form_pg_constraint>(CONSTROID, subject.address.objectId)->coninhcount > 0)
    return true;
  return subject.address.objectId != subject.place.table && OidIsValid(subject.place.table) &&
         PG(get_rel_relispartition(subject.place.table));
}

// An index or a sequence has none to describe.
bool has_columns(const ObjectAddress& object) {
  const char kind = pg::is_relation(object) ? PG(get_rel_relkind(object.objectId)) : '\0';
  return kind != '\0' && kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX && kind != RELKIND_SEQUENCE;
}

std::vector<pg::CatalogRow> columns_of(const ObjectAddress& object) {
  return has_columns(object) ? pg::column_rows(object.objectId) : std::vector<pg::CatalogRow>();
}

// These come from the server's cache, where the statement looks them up too.
std::vector<pg::CatalogRow> columns_with_privileges(const ObjectAddress& object) {
  std::vector<pg::CatalogRow> columns;
  const AttrNumber count = has_columns(object) ? pg::cached<Form_pg_class>(RELOID, object.objectId)->relnatts : 0;
  for (AttrNumber number = 1; number <= count; number++)
    if (const auto row = pg::row_of({RelationRelationId, object.objectId, number});
        row && row->field(Anum_pg_attribute_attacl))
      columns.push_back(*row);
  return columns;
}

AttrNumber number_of(const pg::CatalogRow& column) { return column.form<Form_pg_attribute>()->attnum; }
const char* name_of(const pg::CatalogRow& column) { return NameStr(column.form<Form_pg_attribute>()->attname); }

// The arguments of an extension's function may differ between the versions of that extension.
std::string dependency_name(const ObjectAddress& object) {
  if (object.classId == ProcedureRelationId && OidIsValid(PG(getExtensionOfObject(object.classId, object.objectId))))
    return "function " + pg::qualified(pg::function_name(object.objectId));
  const core::Object described = describe(object, {}, core::Action::changed);
  // A DBA may have made a table partitioned on the subscriber, or a view of it.
  return (object.classId == RelationRelationId ? "relation" : described.type) + ' ' + described.identity;
}

// What the object's names have resolved to. Built-in objects are never recorded, and the indexes and constraints that
// the server picks by itself may be ones that a DBA has added. Babelfish records pg_index, which names no object.
void add_dependencies(const ObjectAddress& object, core::Properties& properties) {
  // A constraint's expression and key already name all that it depends on.
  if (object.objectSubId != 0 || object.classId == ConstraintRelationId) return;
  static const std::set<Oid> kLeftOut{NamespaceRelationId, ConstraintRelationId, ExtensionRelationId,
                                      LanguageRelationId, IndexRelationId};
  std::set<std::pair<Oid, Oid>> used;
  for (const FormData_pg_depend& edge : edges_from(object))
    if (edge.objsubid == 0 && edge.deptype == DEPENDENCY_NORMAL && edge.refobjid >= FirstNormalObjectId &&
        !kLeftOut.contains(edge.refclassid))
      used.emplace(edge.refclassid, edge.refobjid);
  if (!used.empty()) used.erase({RelationRelationId, place_of(object).value_or(Place{}).table});
  std::map<const char*, std::set<std::string>> names;
  for (const auto& [catalog, oid] : used)
    names[catalog == TypeRelationId || catalog == CollationRelationId ? core::property::kTypesUsed : "dependencies"]
        .insert(dependency_name({catalog, oid, 0}));
  for (const auto& [property, sorted] : names) properties[property] = core::join({sorted.begin(), sorted.end()}, ", ");
}

// The state of an object or a column but for its dependencies, with everything marked as changed. Privileges are read
// only if `grantees` is given.
core::State own_state_of(Reader& reader, const ObjectAddress& object, bool with_sql, const Grantees* grantees) {
  const std::optional<pg::CatalogRow> row = pg::row_of(object);
  if (!row) return {};
  core::State state{.changed = reader.properties(*row, with_sql)};
  if (grantees != nullptr) state.privileges = privileges_on(*row, *grantees);
  return state;
}

core::State state_of(Reader& reader, const ObjectAddress& object, bool with_sql, const Grantees* grantees) {
  core::State state = own_state_of(reader, object, with_sql, grantees);
  add_dependencies(object, state.changed);
  return state;
}

core::State state_before(const ObjectAddress& object) {
  Reader reader(core::kForOutcome);
  return own_state_of(reader, object, false, nullptr);
}

std::optional<Place> place_of_dropped(const ObjectAddress& object) {
  return place_of(object.classId == AttrDefaultRelationId ? column_of_default(object.objectId) : object);
}

// Empty for an object that is not worth naming. Call this just before the object goes.
std::string label_of_dropped(const ObjectAddress& object) {
  const std::optional<Place> place = place_of_dropped(object);
  if (!place || is_local(*place) || is_implied_constraint(object)) return "";
  const pg::PlainSql settings;
  // A type and its output function depend on each other, so the type of an argument may be gone already.
  if (object.classId == ProcedureRelationId) return "routine " + pg::qualified(pg::function_name(object.objectId));
  const core::Object described = describe(object, {}, core::Action::dropped);
  return described.type + ' ' + described.identity;
}

std::map<Oid, std::string> keys_from_parent(Oid partition) {
  std::map<Oid, std::string> keys;
  for (const pg::CatalogRow& row : pg::catalog_rows(ConstraintRelationId, {{Anum_pg_constraint_conrelid, partition}})) {
    const auto* key = row.form<Form_pg_constraint>();
    if (key->contype == CONSTRAINT_FOREIGN && OidIsValid(key->conparentid) &&
        pg::cached<Form_pg_constraint>(CONSTROID, key->conparentid)->conrelid != partition)
      keys[key->oid] = NameStr(key->conname);
  }
  return keys;
}

// Versions differ in whether a detached partition keeps a foreign key to its former parent.
void add_lost_keys(const std::map<Oid, std::string>& keys, core::Properties& properties) {
  std::set<std::string> lost;
  for (const auto& [oid, name] : keys)
    if (pg::cached<Form_pg_constraint>(CONSTROID, oid) == nullptr) lost.insert(name);
  if (!lost.empty()) properties["lost foreign keys"] = core::join({lost.begin(), lost.end()}, ", ");
}

std::size_t size_of(const core::State& state) {
  return state.changed.size() + state.kept.size() + state.privileges.size();
}

void add_address(const ObjectAddress& object, core::ObjectOutcome& account) {
  List* names = NIL;
  List* arguments = NIL;
  PG(getObjectIdentityParts(&object, &names, &arguments, true));
  for (const char* name : pg::items<char>(names)) account.names.emplace_back(name);
  for (const char* argument : pg::items<char>(arguments)) account.arguments.emplace_back(argument);
}

}  // namespace

Changes::Altered& Changes::touch_privileges(const ObjectAddress& object) {
  const auto [entry, is_first] = altered_.try_emplace({object.classId, object.objectId});
  if (is_first) entry->second.before = state_before({object.classId, object.objectId, 0});
  return entry->second;
}

// When the server reports a change, its caches still show the object as it was.
Changes::Altered& Changes::touch(const ObjectAddress& object) {
  Altered& altered = touch_privileges(object);
  if (!std::exchange(altered.has_dependencies, true)) {
    const Reader for_its_settings(core::kForOutcome);
    add_dependencies({object.classId, object.objectId, 0}, altered.before.changed);
  }
  return altered;
}

Changes::Column& Changes::touch_column(Oid table, AttrNumber number, bool is_new) {
  const auto [entry, is_first] = touch(pg::relation_address(table)).columns.try_emplace(number);
  if (is_first && !is_new) entry->second.before = state_before({RelationRelationId, table, number});
  return entry->second;
}

void Changes::watch_privileges(const std::vector<ObjectAddress>& objects, std::set<Oid> grantees,
                               bool also_on_columns) {
  watches_column_privileges_ |= also_on_columns;
  if (grantees_) grantees.merge(*grantees_);
  grantees_ = std::move(grantees);
  for (const ObjectAddress& object : objects) {
    const ObjectKey key{object.classId, object.objectId};
    if (!OidIsValid(object.objectId) || !is_compared(object.classId) || created_.contains(key) ||
        altered_.contains(key))
      continue;
    const pg::Scratch scratch;
    if (const auto row = pg::row_of(object))
      touch_privileges(object).before.privileges = privileges_on(*row, grantees_);
    if (!also_on_columns) continue;
    for (const pg::CatalogRow& column : columns_with_privileges(object))
      if (auto privileges = privileges_on(column, grantees_); !privileges.empty())
        touch_column(object.objectId, number_of(column), false).before.privileges = std::move(privileges);
  }
}

// From 18 on, the server may report only the constraint. A new one is not in the caches yet.
void Changes::note_not_null(Oid constraint) {
  const pg::OpenRelation catalog(ConstraintRelationId, AccessShareLock);
  pg::Scan scan(catalog, ConstraintOidIndexId, {{Anum_pg_constraint_oid, F_OIDEQ, ObjectIdGetDatum(constraint)}});
  HeapTuple row = scan.next();
  if (row == nullptr || pg::form<Form_pg_constraint>(row)->contype != 'n') return;
  if (const Oid table = pg::form<Form_pg_constraint>(row)->conrelid;
      OidIsValid(table) && !created_.contains({RelationRelationId, table}))
    for (const pg::Field& column : pg::read_array(catalog.field(row, Anum_pg_constraint_conkey).value()).elements)
      touch_column(table, DatumGetInt16(column.value()), false);
}

void Changes::note_created(const ObjectAddress& object) {
  const auto number = static_cast<AttrNumber>(object.objectSubId);
  if (number != 0) {  // It is a column or its default, which the server reports by table and column.
    if (created_.contains({RelationRelationId, object.objectId})) return;
    const bool is_default = object.classId == AttrDefaultRelationId;
    touch_column(object.objectId, number, !is_default).has_new_default |= is_default;
  } else if (object.classId == ProcedureRelationId && !created_.contains({object.classId, object.objectId}) &&
             PG(SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(object.objectId)))) {
    touch(object).replaced = true;
  } else {
    created_.emplace(object.classId, object.objectId);
  }
}

void Changes::note_dropped(const ObjectAddress& object) {
  dropped_anything_ = true;
  if (!watches_drops_) return;
  dropped_.push_back({.address = object, .label = label_of_dropped(object)});
  if (scopes_ != nullptr && !dropped_.back().label.empty())
    for (const Publication& publication : *scopes_)
      if (publication.is_partial() && !publication.in_scope(place_of_dropped(object).value_or(Place{})))
        dropped_.back().hidden_from.push_back(publication.name);
  for (const FormData_pg_depend& edge : edges_from(object))
    if (edge.objsubid == object.objectSubId && edge.deptype != DEPENDENCY_NORMAL)
      dropped_.back().part_of.push_back({edge.refclassid, edge.refobjid, edge.refobjsubid});
}

void Changes::note(ObjectAccessType access, const ObjectAddress& object) {
  if (pg::compat::kMajor >= 18 && watches_not_null_ && object.classId == ConstraintRelationId)
    note_not_null(object.objectId);
  if (access == OAT_POST_CREATE) return note_created(object);
  if (access == OAT_DROP) return note_dropped(object);
  // A new parent is reported under pg_inherits, with the child's OID.
  const Oid catalog = object.classId == InheritsRelationId ? RelationRelationId : object.classId;
  if (!is_compared(catalog) || created_.contains({catalog, object.objectId})) return;
  if (object.classId == RelationRelationId && object.objectSubId > 0)
    touch_column(object.objectId, static_cast<AttrNumber>(object.objectSubId), false);
  else
    touch({catalog, object.objectId, 0});
  if (object.classId == InheritsRelationId && PG(get_rel_relispartition(object.objectId)))
    touch(pg::relation_address(object.objectId)).inherited_keys = keys_from_parent(object.objectId);
}

core::ObjectOutcome Changes::account_of_new(const Subject& subject, Reader& reader) const {
  const ObjectAddress& object = subject.address;
  core::ObjectOutcome account{.type = subject.object.type, .identity = subject.object.identity, .created = true};
  account.state = state_of(reader, object, true, &kAllGrantees);
  for (const pg::CatalogRow& column : columns_of(object))
    account.columns[name_of(column)].changed = reader.properties(column, true);
  return account;
}

core::ObjectOutcome Changes::account_of_altered(const Subject& subject, const Altered& altered, Reader& reader) const {
  const ObjectAddress& object = subject.address;
  core::ObjectOutcome account{.type = subject.object.type, .identity = subject.object.identity};
  const Grantees* grantees = grantees_ ? &grantees_ : nullptr;
  core::State before = altered.before;
  // A routine that is replaced keeps its owner, and all the rest is as the statement has written it.
  if (altered.replaced)
    std::erase_if(before.changed, [](const auto& entry) { return entry.first != core::property::kOwner; });
  account.state =
      core::mark_changes(before, (altered.has_dependencies ? state_of : own_state_of)(reader, object, false, grantees));
  add_lost_keys(altered.inherited_keys, account.state.changed);

  // A column that gains its first privilege has not been touched so far.
  std::map<AttrNumber, Column> columns = altered.columns;
  if (watches_column_privileges_)
    for (const pg::CatalogRow& column : columns_with_privileges(object))
      if (!columns.contains(number_of(column)) && !privileges_on(column, grantees_).empty())
        columns[number_of(column)].before.changed = reader.properties(column, false);
  if (!columns.empty() && !has_columns(object)) return account;
  for (auto& entry : columns) {
    auto& [number, column] = entry;
    core::State after = state_of(reader, {object.classId, object.objectId, number}, column.has_new_default, grantees);
    if (after.changed.empty()) continue;  // The column has been dropped.
    // A change of type stores the default anew, whoever has set it.
    if (!column.before.changed.empty() && column.before.changed["type"] != after.changed["type"])
      after.changed.erase(core::property::kDefault);
    account.columns[pg::str(PG(get_attname(object.objectId, entry.first, false)))] =
        core::mark_changes(column.before, std::move(after));
  }
  return account;
}

void Changes::each_account(const std::vector<Subject>& created, const Publications& publications,
                           const std::function<void(const Subject&, core::ObjectOutcome)>& take) const {
  if (created.empty() && altered_.empty()) return;
  Reader reader(core::kForOutcome);
  const auto counts = [](const Subject& subject) {
    return subject.exists && !subject.local && is_compared(subject.address.classId) &&
           !is_implied_constraint(subject.address);
  };
  for (const Subject& subject : created) {
    const pg::Scratch scratch;
    if (counts(subject) && !altered_.contains({subject.address.classId, subject.address.objectId}))
      take(subject, account_of_new(subject, reader));
  }
  for (const auto& [key, altered] : altered_) {
    const pg::Scratch scratch;
    const ObjectAddress object{key.first, key.second, 0};
    // A row type or an array type only follows the object that it belongs to.
    if (object.classId == TypeRelationId && !place_of(object)) continue;
    const Subject subject = subject_for(object, core::Action::changed, publications);
    if (counts(subject)) take(subject, account_of_altered(subject, altered, reader));
  }
}

core::Outcome Changes::to_send(const std::vector<Subject>& created, const Publications& publications,
                               HiddenByPublication& hidden) const {
  core::Outcome outcome{.server_major = pg::compat::kMajor};
  std::size_t values = 0;
  each_account(created, publications, [&](const Subject& subject, core::ObjectOutcome account) {
    values += size_of(account.state);
    for (const auto& column : account.columns) values += size_of(column.second);
    if (subject.audience.empty() || values > kMostValues) {
      outcome.partial = true;
      return;
    }
    hide_from_others(subject, publications, hidden);
    add_address(subject.address, account);
    outcome.objects.push_back(std::move(account));
  });
  for (const Dropped& dropped : dropped_) {
    if (!dropped.label.empty()) outcome.dropped.push_back(dropped.label);
    for (const std::string& publication : dropped.hidden_from) hidden[publication].objects.insert(dropped.label);
  }
  return outcome;
}

core::Outcome Changes::to_compare(const std::vector<Subject>& created,
                                  const std::function<bool(Oid)>& is_published) const {
  core::Outcome outcome{.server_major = pg::compat::kMajor};
  each_account(created, {}, [&](const Subject& subject, core::ObjectOutcome account) {
    // A change of type drops the indexes and constraints of the column and makes them again, this node's own too.
    account.may_be_own = account.created ? dropped_anything_ || is_inherited(subject)
                                         : !pg::is_relation(subject.address) || !is_published(subject.address.objectId);
    outcome.objects.push_back(std::move(account));
  });

  std::set<std::tuple<Oid, Oid, int32>> gone;
  for (const Dropped& dropped : dropped_)
    gone.emplace(dropped.address.classId, dropped.address.objectId, dropped.address.objectSubId);
  const auto is_gone = [&](const ObjectAddress& owner) {
    return gone.contains({owner.classId, owner.objectId, owner.objectSubId}) ||
           gone.contains({owner.classId, owner.objectId, 0});
  };
  std::set<std::string> made_again;
  for (const core::ObjectOutcome& account : outcome.objects) made_again.insert(account.label());
  for (const Dropped& dropped : dropped_)
    if (!dropped.label.empty() && !made_again.contains(dropped.label) &&
        std::none_of(dropped.part_of.begin(), dropped.part_of.end(), is_gone))
      outcome.dropped.push_back(dropped.label);
  return outcome;
}

// pg_get_object_address raises an error for an object that is not there.
std::optional<ObjectAddress> find_object(const core::ObjectOutcome& wanted) {
  if (wanted.type == "composite type" && wanted.names.size() == 2)
    return pg::relation_address(pg::find_relation({wanted.names[0], wanted.names[1]}));
  std::optional<ObjectAddress> found;
  try {
    pg::in_subtransaction([&] {
      const pg::Role reader(BOOTSTRAP_SUPERUSERID);
      const core::Strings row =
          pg::query("SELECT classid, objid FROM pg_get_object_address($1, $2::text[], $3::text[])",
                    {wanted.type, pg::text_of(pg::to_text_array(wanted.names), TEXTARRAYOID),
                     pg::text_of(pg::to_text_array(wanted.arguments), TEXTARRAYOID)})
              .at(0);
      found = {pg::to_oid(row[0]), pg::to_oid(row[1]), 0};
    });
  } catch (const pg::Error& error) {
    const int category = ERRCODE_TO_CATEGORY(error.data().sqlerrcode);
    if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION && category != ERRCODE_INVALID_SCHEMA_NAME) throw;
  }
  return found;
}

core::ObjectOutcome account_of_existing(const ObjectAddress& object) {
  const core::Object described = describe(object, {}, core::Action::changed);
  core::ObjectOutcome account{.type = described.type, .identity = described.identity, .created = true};
  add_address(object, account);
  Reader reader(core::kForOutcome);
  account.state = state_of(reader, object, true, nullptr);
  account.state.changed.erase(core::property::kOwner);
  return account;
}

std::optional<core::ObjectOutcome> account_of_privileges(const ObjectAddress& object) {
  const std::vector<pg::CatalogRow> columns = columns_with_privileges(object);
  const AttrNumber acl = PG(get_object_attnum_acl(object.classId));
  if (acl == InvalidAttrNumber || (columns.empty() && !pg::row_of(object).value().field(acl))) return std::nullopt;
  const core::Object described = describe(object, {}, core::Action::changed);
  core::ObjectOutcome account{.type = described.type, .identity = described.identity};
  add_address(object, account);
  Reader reader(core::kForOutcome);
  const auto kept = [&](AttrNumber number) {
    core::State state = own_state_of(reader, {object.classId, object.objectId, number}, false, &kAllGrantees);
    std::erase_if(state.changed, [](const auto& property) { return property.first != core::property::kOwner; });
    return core::mark_changes(state, state);
  };
  account.state = kept(0);
  for (const pg::CatalogRow& column : columns) account.columns[name_of(column)] = kept(number_of(column));
  return account;
}

std::optional<core::ObjectOutcome> present_state(const core::ObjectOutcome& wanted) {
  const std::optional<ObjectAddress> object = find_object(wanted);
  if (!object || !OidIsValid(object->objectId) || !is_compared(object->classId)) return std::nullopt;
  Reader reader(core::kForOutcome);
  const auto kept = [&](AttrNumber number, bool with_sql) {
    const core::State state = state_of(reader, {object->classId, object->objectId, number}, with_sql, &kAllGrantees);
    return core::mark_changes(state, state);
  };
  core::ObjectOutcome account{.type = wanted.type, .identity = wanted.identity, .state = kept(0, wanted.created)};
  for (const pg::CatalogRow& column : columns_of(*object))
    if (wanted.columns.contains(name_of(column))) account.columns[name_of(column)] = kept(number_of(column), true);
  return account;
}

}  // namespace ddlrepl::catalog
