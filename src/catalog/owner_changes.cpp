// Each row of ddlrepl.sent_owners has a role's OID and name, and its witness's catalog and OID. One more row has only
// the system identifier, and says that the OIDs are this cluster's and that no owner is missing. Transactions do not
// wait for each other, so a role may have several witnesses, and a statement may be sent twice.
#include "catalog/owner_changes.hpp"

#include "catalog/changes.hpp"
#include "catalog/outbox.hpp"
#include "catalog/resolution_key.hpp"
#include "catalog/role_changes.hpp"
#include "catalog/unchanged_rows.hpp"
#include "dialect/dialect.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "store/sent_state.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_event_trigger.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_language.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_shdepend.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
}

namespace ddlrepl::catalog {
namespace {

// The catalogs of the objects that have an owner and are replicated.
constexpr Oid kOwnedCatalogs[] = {RelationRelationId,       TypeRelationId,
                                  ProcedureRelationId,      NamespaceRelationId,
                                  CollationRelationId,      ConversionRelationId,
                                  OperatorRelationId,       OperatorClassRelationId,
                                  OperatorFamilyRelationId, LanguageRelationId,
                                  StatisticExtRelationId,   TSConfigRelationId,
                                  TSDictionaryRelationId,   ForeignDataWrapperRelationId,
                                  ForeignServerRelationId,  ExtensionRelationId,
                                  EventTriggerRelationId};

using ObjectId = std::pair<Oid, Oid>;  // its catalog first

struct Note {
  SubTransactionId since;
  Oid owner_before;            // invalid for a new object
  bool is_known_gone = false;  // This spares a search for it that the server's caches cannot answer.
};

// It does not outlast the transaction.
std::map<ObjectId, Note>& notes() {
  static auto* all = new std::map<ObjectId, Note>;  // never destroyed: the process may exit in a transaction
  return *all;
}

bool looks_again_at_commit = false;

// Any change to an event trigger can go unseen too.
bool may_be_witness(Oid catalog) {
  return catalog != EventTriggerRelationId && std::ranges::count(kOwnedCatalogs, catalog) > 0;
}

AttrNumber owner_column(Oid catalog) { return PG(get_object_attnum_owner(catalog)); }

// Invalid if the object is gone or temporary.
Oid owner_of(const ObjectId& object) {
  const std::optional<pg::CatalogRow> row = pg::row_of({object.first, object.second, 0});
  if (!row) return InvalidOid;
  if (const AttrNumber schema = PG(get_object_attnum_namespace(object.first));
      schema != InvalidAttrNumber && PG(isAnyTempNamespace(DatumGetObjectId(row->field(schema).value()))))
    return InvalidOid;
  return DatumGetObjectId(row->field(owner_column(object.first)).value());
}

Oid present_owner(const std::pair<const ObjectId, Note>& note) {
  return note.second.is_known_gone ? InvalidOid : owner_of(note.first);
}

// The server refuses to reassign what its own roles have.
bool is_ordinary(Oid role) { return role >= FirstGenbkiObjectId; }

std::optional<ObjectId> find_witness(Oid role) {
  const pg::OpenRelation catalog(SharedDependRelationId, AccessShareLock);
  pg::Scan scan(catalog, SharedDependReferenceIndexId,
                {{Anum_pg_shdepend_refclassid, F_OIDEQ, ObjectIdGetDatum(AuthIdRelationId)},
                 {Anum_pg_shdepend_refobjid, F_OIDEQ, ObjectIdGetDatum(role)}},
                nullptr);
  while (HeapTuple row = scan.next()) {
    const auto* edge = pg::form<Form_pg_shdepend>(row);
    const ObjectId object{edge->classid, edge->objid};
    if (edge->dbid == MyDatabaseId && edge->deptype == SHARED_DEPENDENCY_OWNER && may_be_witness(object.first) &&
        owner_of(object) == role)
      return object;
  }
  return std::nullopt;
}

std::set<Oid> all_owners() {
  std::set<Oid> roles;
  for (const pg::CatalogRow& row : pg::catalog_rows(SharedDependRelationId, {{Anum_pg_shdepend_dbid, MyDatabaseId}}))
    roles.insert(row.form<Form_pg_shdepend>()->refobjid);
  return roles;
}

struct Witness {
  ItemPointerData row;
  Oid role;
  std::string role_name;  // for when the role has been dropped
  ObjectId object;

  // The role that has got the object without this transaction's doing, if any has.
  Oid heir() const {
    const auto note = notes().find(object);
    const Oid owner =
        note == notes().end() || !OidIsValid(note->second.owner_before) ? owner_of(object) : note->second.owner_before;
    return owner == role ? InvalidOid : owner;
  }
};

class Witnesses {
 public:
  Witnesses() {
    pg::Scan scan(table_);
    while (HeapTuple row = scan.next()) {
      const core::Strings entries = pg::names_in_array(table_.field(row, 1).value());
      if (entries.size() > 1)
        all_.push_back(
            {row->t_self, pg::to_oid(entries[0]), entries[1], {pg::to_oid(entries.at(2)), pg::to_oid(entries.at(3))}});
      else if (entries.at(0) == store::system_identifier())
        is_complete_ = true;
      else
        outdated_.push_back(row->t_self);
    }
    if (is_complete_) return;
    for (const Witness& witness : std::exchange(all_, {})) outdated_.push_back(witness.row);
  }

  const std::vector<Witness>& all() const { return all_; }

  // Returns the roles that have kept their witness.
  std::set<Oid> renew(std::set<Oid> owners) const {
    for (const ItemPointerData& row : outdated_) remove(row);
    if (!is_complete_) {
      owners = all_owners();
      add({store::system_identifier()});
    }
    std::set<Oid> witnessed;
    for (const Witness& witness : all_) {
      const Oid owner = owner_of(witness.object);
      if (owner == witness.role && pg::role_name(owner) == witness.role_name) {
        witnessed.insert(owner);
      } else {
        remove(witness.row);
        owners.insert({witness.role, owner});
      }
    }
    for (Oid role : owners)
      if (const auto object = is_ordinary(role) && !witnessed.contains(role) ? find_witness(role) : std::nullopt)
        add({std::to_string(role), pg::role_name(role), std::to_string(object->first), std::to_string(object->second)});
    PG(CommandCounterIncrement());
    return witnessed;
  }

 private:
  void add(const core::Strings& entries) const {
    store::add_sent_row(table_, entries);
    PG(CacheInvalidateRelcache(table_.get()));
  }

  void remove(ItemPointerData row) const {
    store::remove_sent_row(table_, row);
    PG(CacheInvalidateRelcache(table_.get()));
  }

  pg::OpenRelation table_{store::own_relation("sent_owners"), RowExclusiveLock};
  std::vector<Witness> all_;
  std::vector<ItemPointerData> outdated_;
  bool is_complete_ = false;
};

// For each publication, the objects in its scope that the role owns.
std::map<std::string, std::set<ObjectId>> owned_by(Oid role, const Publications& publications) {
  std::map<std::string, std::set<ObjectId>> owned;
  for (Oid catalog : kOwnedCatalogs) {
    for (const pg::CatalogRow& row : pg::catalog_rows(catalog, {{owner_column(catalog), role}})) {
      const ObjectAddress object{catalog, DatumGetObjectId(row.field("oid").value()), 0};
      const bool is_built_in = object.objectId < FirstNormalObjectId && object.objectId != PG_PUBLIC_NAMESPACE;
      const std::optional<Place> place = is_built_in ? std::nullopt : place_of(object);
      if (!place || is_local(*place)) continue;
      for (const Publication& publication : publications)
        if (publication.captures && publication.in_scope(*place))
          owned[publication.name].emplace(catalog, object.objectId);
    }
  }
  return owned;
}

// Nobody knows any more which of the heir's objects were the old owner's. A subscriber does, so the event lists all.
// They may have gone by way of a third role, which has then lost its privileges on them.
core::SchemaChange describe_inheritance(const std::set<ObjectId>& objects) {
  std::set<std::string> keys;
  core::Outcome outcome{.server_major = pg::compat::kMajor, .partial = true, .may_have_lost_privileges = true};
  for (const auto& [catalog, oid] : objects) {
    keys.insert(resolution_key({catalog, oid, 0}));
    if (auto account = account_of_privileges({catalog, oid, 0})) outcome.objects.push_back(std::move(*account));
  }
  core::SchemaChange change;
  change.resolution.objects.emplace(keys.begin(), keys.end());
  if (!outcome.objects.empty()) change.outcome = std::move(outcome);
  return change;
}

void add_events(const Witness& witness, Oid heir, const Publications& publications, std::vector<core::Event>& events) {
  const char* present_name = PG(GetUserNameFromId(witness.role, true));
  const std::string sql = "REASSIGN OWNED BY " +
                          pg::identifier(present_name == nullptr ? witness.role_name : present_name) + " TO " +
                          pg::identifier(pg::role_name(heir));
  std::map<std::set<ObjectId>, core::PublicationNames> audiences;
  for (const auto& [publication, objects] : owned_by(heir, publications)) audiences[objects].push_back(publication);
  for (const auto& [objects, audience] : audiences) {
    core::Event& event = events.emplace_back(start_event("REASSIGN OWNED", sql));
    event.role_name = pg::role_name(store::extension_owner());
    event.search_path.clear();
    event.context.settings.clear();
    event.context.publications = audience;
    event.context.body = describe_inheritance(objects);
  }
}

// Whether this transaction has created, changed or dropped an object that could be a witness.
bool has_noted_owners() {
  return looks_again_at_commit || std::ranges::any_of(notes(), [](const auto& note) {
           return is_ordinary(note.second.owner_before) || is_ordinary(present_owner(note));
         });
}

// A dialect that makes the grants on its database is preloaded, and so sees every statement.
bool keeps_witnesses() { return store::is_current() && !dialect::current().grants_on_database(); }

}  // namespace

// The caches still have the object as it was before this change.
void note_for_owners(ObjectAccessType access, const ObjectAddress& object) {
  if (object.objectSubId != 0 || !may_be_witness(object.classId)) return;
  const ObjectId id{object.classId, object.objectId};
  Oid owner = InvalidOid;
  if (access == OAT_POST_ALTER || access == OAT_DROP) {
    owner = owner_of(id);
    if (!OidIsValid(owner)) return;
  } else if (access != OAT_POST_CREATE) {
    return;
  }
  Note& note = notes().emplace(id, Note{GetCurrentSubTransactionId(), owner}).first->second;
  // A rollback of the drop must take the note along.
  note.is_known_gone = access == OAT_DROP && note.since == GetCurrentSubTransactionId();
}

void forget_noted_owners(SubTransactionId since) {
  std::erase_if(notes(), [&](const auto& note) { return note.second.since >= since; });
  if (since <= TopSubTransactionId) looks_again_at_commit = false;
}

void look_at_owners_at_commit() { looks_again_at_commit = true; }

void send_owner_changes(const Publications& publications) {
  if (!any_captures(publications) || !keeps_witnesses() || is_watched_unchanged()) return;
  const pg::Scratch scratch;
  if (std::ranges::any_of(Witnesses().all(), [](const Witness& witness) { return OidIsValid(witness.heir()); }))
    send_cluster_changes(publications);  // The heir may be a new role.
}

void settle_owners_at_commit() {
  if (!has_noted_owners()) return;
  PG(CommandCounterIncrement());
  const auto all = publications();
  if (!any_captures(*all)) return;
  const pg::FreshSnapshot snapshot;
  send_owner_changes(*all);
  for (core::Event& event : take_owner_changes(*all)) send(event, *all);
}

std::vector<core::Event> take_owner_changes(const Publications& publications) {
  std::vector<core::Event> events;
  if (!any_captures(publications) || !keeps_witnesses()) return events;
  const pg::Scratch scratch;
  // Another transaction may be choosing a witness that this one has dropped, so the commit looks once more.
  looks_again_at_commit = has_noted_owners();
  std::set<Oid> owners;
  for (const auto& note : notes())
    if (const Oid owner = present_owner(note); is_ordinary(owner)) owners.insert(owner);
  static auto& witnessed = *new std::set<Oid>;  // never destroyed: the process may exit at any point
  if (!is_watched_unchanged() || !std::ranges::includes(witnessed, owners)) {
    begin_watch(store::own_relation("sent_owners"));
    const Witnesses witnesses;
    std::set<std::pair<Oid, Oid>> reassigned;
    for (const Witness& witness : witnesses.all()) {
      watch_object(witness.object.first, witness.object.second);
      watch_object(AuthIdRelationId, witness.role);
      const Oid heir = witness.heir();
      if (!OidIsValid(heir) || !reassigned.emplace(witness.role, heir).second) continue;
      add_events(witness, heir, publications, events);
      owners.insert(heir);
    }
    witnessed = witnesses.renew(std::move(owners));
    trust_watch();
  }
  notes().clear();
  return events;
}

}  // namespace ddlrepl::catalog
