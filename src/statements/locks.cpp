#include "statements/locks.hpp"

#include "dialect/dialect.hpp"
#include "pg/hooks.hpp"
#include "pg/sql.hpp"
#include "statements/operations.hpp"

namespace ddlrepl::statements {
namespace {

using core::NameKind;

// Each of these two modes conflicts with the other, and not with itself.
constexpr LOCKMODE kUse = RowExclusiveLock;
constexpr LOCKMODE kChange = ShareLock;

// This one conflicts with both of them, and with itself.
constexpr LOCKMODE kChangeAlone = ShareRowExclusiveLock;

// A transaction of many thousands of statements must not fail for want of room in the server's lock table. Once it has
// had this part of the table, it takes no more locks on objects, and only the outcome check guards it.
constexpr std::size_t kShareOfLockTable = 8;

std::size_t& locks_taken() {
  static std::size_t taken = 0;
  static TimestampTz transaction = 0;
  if (transaction != GetCurrentTransactionStartTimestamp()) taken = 0;
  transaction = GetCurrentTransactionStartTimestamp();
  return taken;
}

bool has_room_for(std::size_t more) {
  return locks_taken() + more < static_cast<std::size_t>(max_locks_per_xact) * MaxBackends / kShareOfLockTable;
}

bool is_mine(const ObjectAddress& object) {
  if (!OidIsValid(object.objectId)) return false;
  return pg::guarded([&] {
    if (superuser()) return true;
    if (object.classId == AuthIdRelationId)
      return has_createrole_privilege(GetUserId()) || has_privs_of_role(GetUserId(), object.objectId);
    if (!is_objectclass_supported(object.classId)) return false;
    const int cache = get_object_catcache_oid(object.classId);
    const AttrNumber column = get_object_attnum_owner(object.classId);
    if (cache < 0 || column == InvalidAttrNumber) return false;
    HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(object.objectId));
    bool null = false;
    return row != nullptr &&
           has_privs_of_role(GetUserId(), DatumGetObjectId(SysCacheGetAttr(cache, row, column, &null)));
  });
}

// The server locks a table that a statement names, and so its row type.
bool is_row_type(Oid type) {
  const Oid relation = PG(get_typ_typrelid(type));
  return OidIsValid(relation) && PG(get_rel_relkind(relation)) != RELKIND_COMPOSITE_TYPE;
}

// The type that is locked for a column of this type, or none if it is built in.
Oid users_type_in(Oid type) {
  if (type < FirstNormalObjectId) return InvalidOid;
  if (const std::string_view own = dialect::current().own_schema();
      !own.empty() && pg::schema_name(pg::cached<Form_pg_type>(TYPEOID, type)->typnamespace) == own)
    return InvalidOid;
  const Oid element = PG(get_element_type(type));
  return OidIsValid(element) ? element : type;
}

void use_object(const MentionedNames::Found& found, const ObjectAddress& object, bool evaluates, Locks& locks) {
  if (found.kind == NameKind::type && is_row_type(object.objectId)) return;
  if (found.kind != NameKind::relation || found.mention->use == core::Mention::Use::literal)
    locks.use(object, Aspect::name);
  if (found.kind == NameKind::type || (found.kind == NameKind::function && evaluates))
    locks.use(object, Aspect::definition);
  if (!is_mine(object)) locks.use(object, Aspect::privileges);
}

// What every statement relies on: its names, and its author's privileges.
void use_names(Node* tree, const MentionedNames& names, Locks& locks) {
  const Operations& operations = operations_for(tree);
  const bool needs_privileges = !PG(superuser());
  for (Oid schema : names.schemas()) {
    locks.use({NamespaceRelationId, schema, 0}, Aspect::name);
    if (needs_privileges) locks.use({NamespaceRelationId, schema, 0}, Aspect::privileges);
  }
  for (const MentionedNames::Found& found : names.found())
    for (const ObjectAddress& object : found.objects) use_object(found, object, operations.evaluates(tree), locks);
  locks.use({AuthIdRelationId, GetUserId(), 0}, Aspect::name);
  locks.use({AuthIdRelationId, GetUserId(), 0}, Aspect::privileges);
  for (const RoleSpec* role : operations.roles(tree))
    if (role->roletype != ROLESPEC_PUBLIC)
      locks.use({AuthIdRelationId, PG(get_rolespec_oid(role, true)), 0}, Aspect::name);
}

// A change to a type or a function that is outside a scope is not sent, so the object must not be brought into that
// scope with its old definition meanwhile.
void keep_out_of_scopes(Node* tree, Locks& locks) {
  if (!catalog::has_partial_scope(*catalog::publications())) return;
  for (const ObjectAddress& object : named_objects(tree))
    if (const auto place = OidIsValid(object.objectId) ? catalog::place_of(object) : std::nullopt;
        place && !pg::is_table(place->table))
      locks.change(place->whole, Aspect::scope);
}

int evaluating = 0;

// Returns whether the function has been replaced since the caller looked it up.
bool lock_function(Oid function) {
  const auto look_up = [&] { return PG(SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function))); };
  HeapTuple before = look_up();
  if (before == nullptr || !has_room_for(1)) return false;
  const auto* stored = pg::form<Form_pg_proc>(before);
  if (stored->prolang == ClanguageId || stored->prorettype == EVENT_TRIGGEROID) return false;
  const ObjectAddress address{ProcedureRelationId, function, static_cast<int>(Aspect::definition)};
  locks_taken() += pg::acquire_together([&] { return std::vector{pg::object_lock(address, kUse)}; });
  HeapTuple after = look_up();
  return after == nullptr || !ItemPointerEquals(&before->t_self, &after->t_self);
}

// The server asks this before it calls a function or puts its body in place of a call. If the answer is true, it does
// not use the definition that it has in hand, but looks the function up again when it is called.
bool on_function(Oid function) {
  return evaluating > 0 && function >= FirstNormalObjectId && !pg::OwnWork::active() &&
         pg::entry([&] { return lock_function(function); });
}

}  // namespace

void Locks::add(const ObjectAddress& object, Aspect aspect, LOCKMODE mode) {
  if ((mode != kUse || reach_ == Reach::subscribers) && has_room_for(locks_.size()))
    locks_.push_back(pg::object_lock({object.classId, object.objectId, static_cast<int>(aspect)}, mode));
}

void Locks::use(const ObjectAddress& object, Aspect aspect) {
  if (OidIsValid(object.objectId)) add(object, aspect, kUse);
}

void Locks::change(const ObjectAddress& object, Aspect aspect) {
  if (is_mine(object)) add(object, aspect, kChange);
}

void Locks::rename(const ObjectAddress& object) {
  if (is_mine(object)) add(object, Aspect::name, kChangeAlone);
}

bool Locks::may_change(const ObjectAddress& object) { return is_mine(object); }

void Locks::change_privileges_of(const std::vector<RoleSpec*>& roles) {
  for (const RoleSpec* named : roles) {
    const Oid role = named->roletype == ROLESPEC_PUBLIC ? InvalidOid : PG(get_rolespec_oid(named, true));
    if (!is_mine({AuthIdRelationId, role, 0})) continue;
    for (const std::string& member :
         pg::query_column("WITH RECURSIVE r (id) AS (SELECT $1::oid "
                          "UNION SELECT member FROM pg_auth_members JOIN r ON roleid = id) TABLE r",
                          {std::to_string(role)}))
      add({AuthIdRelationId, pg::to_oid(member), 0}, Aspect::privileges, kChange);
  }
}

// A lock has room for two OIDs, so the role takes the place of the catalog.
void Locks::use_default_privileges(Oid role) {
  add({role, InvalidOid, 0}, Aspect::default_privileges, kUse);
  for (Oid schema : names_.schemas()) add({role, schema, 0}, Aspect::default_privileges, kUse);
}

void Locks::change_default_privileges(Oid role, Oid schema) {
  if (OidIsValid(role) && PG(is_member_of_role(GetUserId(), role)))
    add({role, schema, 0}, Aspect::default_privileges, kChange);
}

void Locks::use_column_types() {
  for (const MentionedNames::Found& found : names_.found()) {
    const auto* relation =
        found.kind == NameKind::relation ? pg::cached<Form_pg_class>(RELOID, found.objects.front().objectId) : nullptr;
    for (AttrNumber number = 1; relation != nullptr && number <= relation->relnatts; number++)
      use({TypeRelationId, users_type_in(PG(get_atttype(relation->oid, number))), 0}, Aspect::definition);
  }
}

void Locks::change_all(const catalog::Dependents& dependents) {
  for (Oid type : dependents.types)
    if (!is_row_type(type) && !PG(type_is_array(type))) add({TypeRelationId, type, 0}, Aspect::definition, kChange);
  for (Oid function : dependents.functions) add({ProcedureRelationId, function, 0}, Aspect::definition, kChange);
  exclude_writers(dependents.tables);
}

void Locks::change_type(Oid type) {
  if (is_mine({TypeRelationId, type, 0})) change_all(catalog::holders_of_type(type));
}

void Locks::change_row_type(Oid relation) {
  const Oid type = PG(get_rel_type_id(relation));
  if (PG(get_rel_relkind(relation)) == RELKIND_COMPOSITE_TYPE) return change_type(type);
  if (!is_mine(pg::relation_address(relation))) return;
  // Most row types are held by nothing but their own array type, and neither of the two needs a lock.
  const catalog::Dependents holders = catalog::holders_of_type(type);
  if (!holders.tables.empty() || holders.types.size() > 2) change_all(holders);
}

void Locks::change_function(Oid function) {
  if (!is_mine({ProcedureRelationId, function, 0})) return;
  // Two replacements that had waited for the same writer would otherwise collide when it commits.
  add({ProcedureRelationId, function, 0}, Aspect::definition, kChangeAlone);
  change_all(catalog::evaluators_of_functions({function}));
}

void Locks::exclude_writers(const std::set<Oid>& tables) {
  const auto publications = catalog::publications();
  for (Oid table : tables) {
    const auto carries = [&](const catalog::Publication& publication) {
      return publication.captures && publication.covers(table);
    };
    if (PG(get_rel_relkind(table)) == RELKIND_MATVIEW || std::ranges::any_of(*publications, carries))
      locks_.push_back(pg::relation_lock(table, ShareLock));
  }
}

void Locks::exclude_writers_under_root(Oid table) {
  const auto sends_by_root = [](const catalog::Publication& each) { return each.captures && each.via_root; };
  if (!pg::is_table(table) || std::ranges::none_of(*catalog::publications(), sends_by_root)) return;
  const std::vector<Oid> family = pg::with_descendants(table);
  exclude_writers({family.begin(), family.end()});
}

void take_locks(Node* tree, MentionedNames& names, Reach reach) {
  if (reach == Reach::session) return names.look_up();
  locks_taken() += pg::acquire_together([&] {
    names.look_up();
    Locks locks(names, reach);
    use_names(tree, names, locks);
    operations_for(tree).locks(tree, locks);
    dialect::current().add_locks(tree, locks);
    if (reach == Reach::subscribers) keep_out_of_scopes(tree, locks);
    return locks.take();
  });
}

void lock_column_types(Oid relation) {
  std::vector<pg::Lock> locks;
  Relation open = PG(RelationIdGetRelation(relation));  // Only the relation cache knows of it yet.
  if (open == nullptr) return;
  const bool takes_rows = open->rd_rel->relkind == RELKIND_RELATION || open->rd_rel->relkind == RELKIND_MATVIEW;
  for (int i = 0; takes_rows && !OidIsValid(open->rd_rel->relrewrite) && i < RelationGetNumberOfAttributes(open); i++)
    if (const Oid type = users_type_in(TupleDescAttr(RelationGetDescr(open), i)->atttypid))
      for (Aspect aspect : {Aspect::name, Aspect::definition})
        locks.push_back(pg::object_lock({TypeRelationId, type, static_cast<int>(aspect)}, kUse));
  PG(RelationClose(open));
  if (!locks.empty() && has_room_for(locks.size())) locks_taken() += pg::acquire_together([&] { return locks; });
}

void lock_definitions(const std::function<std::vector<ObjectAddress>()>& objects) {
  locks_taken() += pg::acquire_together([&] {
    std::vector<pg::Lock> locks;
    for (const ObjectAddress& object : objects())
      for (const Aspect aspect : {Aspect::name, Aspect::definition, Aspect::scope})
        if (has_room_for(locks.size()))
          locks.push_back(pg::object_lock({object.classId, object.objectId, static_cast<int>(aspect)}, kUse));
    return locks;
  });
}

void lock_entering_schemas(const std::vector<Oid>& schemas) {
  std::vector<pg::Lock> locks;
  locks.reserve(schemas.size());
  for (Oid schema : schemas)
    locks.push_back(pg::object_lock({NamespaceRelationId, schema, static_cast<int>(Aspect::name)}, kChange));
  if (!locks.empty()) locks_taken() += pg::acquire_together([&] { return locks; });
}

EvaluationLocks::EvaluationLocks() {
  pg::listen(pg::Phase::function_locks, {.wants_call = on_function});
  evaluating++;
}

EvaluationLocks::~EvaluationLocks() { evaluating--; }

}  // namespace ddlrepl::statements
