#include "store/extension.hpp"

#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/xlog.h"
#include "common/hashfn.h"
}

namespace ddlrepl::store {
namespace {

// Every statement needs these.
struct Known {
  std::vector<std::pair<std::string_view, Oid>> relations;
  std::string origin;
};

Known& known() {
  static auto* const cache = new Known;  // never destroyed: invalidations arrive until the process ends
  return *cache;
}

void on_relation_change(Oid relation) {
  const auto& own = known().relations;
  if (!OidIsValid(relation) || std::any_of(own.begin(), own.end(), [&](auto& one) { return one.second == relation; }))
    known() = {};
}

Oid recall(std::string_view name) {
  for (const auto& [own, relation] : known().relations)
    if (own == name) return relation;
  return InvalidOid;
}

Oid find_own(const char* name) {
  if (const Oid relation = recall(name)) return relation;
  pg::on_catalog_change(on_relation_change, {NAMESPACEOID});
  const Oid relation = pg::find_relation({kSchema, name});
  if (OidIsValid(relation)) known().relations.emplace_back(name, relation);
  return relation;
}

std::pair<int, int> numbers_of(const char* version) {
  char* dot = nullptr;
  const int major = static_cast<int>(strtol(version, &dot, 10));
  return {major, *dot == '.' ? atoi(dot + 1) : 0};
}

}  // namespace

bool installed() {
  static Oid verified = InvalidOid;
  if (IsBinaryUpgrade || !OidIsValid(MyDatabaseId) || !IsTransactionState()) return false;
  const Oid bridge = find_own("ddl_events");
  if (!OidIsValid(bridge)) return false;
  if (bridge == verified) return true;
  // Where the extension is absent, anyone may have made a table of this name.
  const Oid extension = PG(get_extension_oid("ddlrepl", true));
  if (!OidIsValid(extension) || PG(getExtensionOfObject(RelationRelationId, bridge)) != extension) return false;
  if (creating_extension && CurrentExtensionObject == extension) return false;
  verified = bridge;
  return true;
}

bool is_at_least(const char* version) {
  static Oid current_bridge = InvalidOid;  // It stands for an extension whose last update has committed.
  if (!installed()) return false;
  if (bridge_table() == current_bridge) return true;
  const pg::OpenRelation extensions(ExtensionRelationId, AccessShareLock);
  pg::Scan scan(extensions, ExtensionNameIndexId, {{Anum_pg_extension_extname, F_NAMEEQ, CStringGetDatum("ddlrepl")}},
                nullptr);
  HeapTuple row = scan.next();
  if (row == nullptr || (creating_extension && CurrentExtensionObject == pg::form<Form_pg_extension>(row)->oid))
    return false;
  const auto here = numbers_of(pg::text_of(extensions.field(row, Anum_pg_extension_extversion).value()).c_str());
  PG(AcceptInvalidationMessages());  // The objects of that version have to be visible too.
  if (here >= numbers_of(DDLREPL_VERSION) && !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))
    current_bridge = bridge_table();
  return here >= numbers_of(version);
}

pg::Message advice_to_update() {
  return {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
          .text = "extension \"ddlrepl\" has not been updated to version " DDLREPL_VERSION " in this database",
          .hint = "Run ALTER EXTENSION ddlrepl UPDATE."};
}

void require_current() {
  if (installed() && !is_current()) pg::fail(advice_to_update());
}

Oid own_relation(const char* name) {
  const Oid relation = find_own(name);
  if (!OidIsValid(relation))
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_TABLE,
              .text = std::string("relation \"ddlrepl.") + name + "\" does not exist",
              .hint = "If it or its schema was renamed, give it back its name."});
  return relation;
}

Oid bridge_table() { return own_relation("ddl_events"); }

Oid extension_owner() { return pg::cached<Form_pg_class>(RELOID, bridge_table())->relowner; }

bool is_own_schema(Oid schema) { return OidIsValid(schema) && schema == PG(get_namespace_oid(kSchema, true)); }

std::string origin() {
  if (!known().origin.empty()) return known().origin;
  const pg::OpenRelation node(own_relation("node"), AccessShareLock);
  pg::Scan scan(node);
  HeapTuple row = scan.next();
  if (row == nullptr)
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "ddlrepl.node is empty",
              .hint = "Run INSERT INTO ddlrepl.node VALUES (gen_random_uuid())."});
  const std::string seed = pg::text_of(node.field(row, 1).value());
  const uint64 copy = static_cast<uint64>(MyDatabaseId) << 32 | pg::compat::timeline();
  char name[17];
  snprintf(name, sizeof name, "%016llx",
           static_cast<unsigned long long>(hash_bytes_extended(reinterpret_cast<const unsigned char*>(seed.data()),
                                                               static_cast<int>(seed.size()), copy)));
  if (OidIsValid(recall("node"))) known().origin = name;
  return name;
}

void require_superuser(const std::string& function) {
  if (!PG(superuser()))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "permission denied to call ddlrepl." + function,
              .hint = "Call it as a superuser."});
}

std::string system_identifier() { return std::to_string(GetSystemIdentifier()); }

OwnTablesAccess::OwnTablesAccess()
    : owner_(extension_owner()),
      read_only_(XactReadOnly, XactReadOnly && (!DefaultXactReadOnly || RecoveryInProgress())) {}

// The relation's OID in the place of a catalog's makes a lock that nothing else in the server takes.
BriefLock::BriefLock(Oid relation, uint32 key) : relation_(relation), key_(key) {
  PG(LockDatabaseObject(relation_, key_, 0, ExclusiveLock));
}

BriefLock::~BriefLock() {
  if (!pg::unwinding()) UnlockDatabaseObject(relation_, key_, 0, ExclusiveLock);
}

}  // namespace ddlrepl::store

SQL_FUNCTION(ddlrepl_origin) {
  using namespace ddlrepl;
  PG(PreventCommandDuringRecovery("ddlrepl.origin()"));
  return pg::to_text(store::origin());
}
