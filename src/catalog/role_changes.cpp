// ddlrepl.sent_roles has a row for each fact. Transactions that send the same fact do not wait for each other. Each
// adds a row, also for a fact that no longer holds, and the next one to look sends the fact again unless all rows
// agree.
#include "catalog/role_changes.hpp"

#include "catalog/database_access.hpp"
#include "catalog/outbox.hpp"
#include "catalog/owner_changes.hpp"
#include "catalog/passwords.hpp"
#include "catalog/role_reader.hpp"
#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "store/sent_state.hpp"

extern "C" {
#include "access/tableam.h"
}

namespace ddlrepl::catalog {
namespace {

using core::RoleFact;
using Value = std::optional<std::string>;

bool carries_roles(const Publication& publication) { return publication.captures && publication.roles; }

// A dialect that makes the grants on its database also makes roles of its own, which only its statements can repeat.
bool keeps_state() { return store::is_current() && !dialect::current().grants_on_database(); }

class SentRoles {
 public:
  std::uint64_t version() const {
    std::uint64_t version = 0;
    each_row([&](HeapTuple row) { version = with_row_version(version, row); });
    return version;
  }

  const core::SentRoleFacts& read() {
    each_row([&](HeapTuple row) {
      const core::Strings entries = pg::names_in_array(table_.field(row, 1).value());
      const RoleFact fact{entries.at(0), static_cast<RoleFact::Kind>(entries.at(1).at(0)), entries.at(2),
                          entries.at(3)};
      facts_[fact].push_back(entries.size() > 4 ? entries.back() : Value());
      rows_[fact].push_back(row->t_self);
      if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data))) uncommitted_.insert(fact);
    });
    return facts_;
  }

  void remove(const RoleFact& fact) {
    for (const ItemPointerData& row : rows_[fact]) store::remove_sent_row(table_, row);
  }

  void replace(const RoleFact& fact, const Value& value) {
    remove(fact);
    core::Strings entries{fact.role, std::string(1, static_cast<char>(fact.kind)), fact.item, fact.grantor};
    if (value) entries.push_back(*value);
    store::add_sent_row(table_, entries);
  }

  // Returns whether the rows were up to date already.
  bool bring_up_to_date(const core::RoleState& now) {
    bool was = true;
    for (const auto& [fact, values] : facts_) {
      const Value value = now.value(fact);
      if (std::ranges::count(values, value) != std::ssize(values)) {
        replace(fact, value);
        was = false;
      } else if (!value && !uncommitted_.contains(fact)) {
        remove(fact);
      }
    }
    for (const auto& [fact, value] : now.facts) {
      if (facts_.contains(fact)) continue;
      replace(fact, value);
      was = false;
    }
    return was;
  }

 private:
  // A scan under the active snapshot itself would make serializable transactions conflict.
  void each_row(const std::function<void(HeapTuple)>& take) const {
    Relation table = table_.get();
    TupleTableSlot* slot = PG(table_slot_create(table, nullptr));
    TableScanDesc scan = PG(table_beginscan(table, SnapshotAny, 0, nullptr));
    while (PG(table_scan_getnextslot(scan, ForwardScanDirection, slot)))
      if (PG(table_tuple_satisfies_snapshot(table, slot, GetActiveSnapshot())))
        take(PG(ExecFetchSlotHeapTuple(slot, false, nullptr)));
    PG(table_endscan(scan));
    PG(ExecDropSingleTupleTableSlot(slot));
  }

  pg::OpenRelation table_{store::own_relation("sent_roles"), RowExclusiveLock};
  core::SentRoleFacts facts_;
  std::map<RoleFact, std::vector<ItemPointerData>> rows_;
  std::set<RoleFact> uncommitted_;
};

// Takes the present state for sent, and returns what has to be sent for that. The first call only notes the state.
std::vector<core::RoleUpdate> take_role_updates() {
  static std::uint64_t version_known_as_sent = 0;
  const pg::Scratch scratch;
  const pg::FreshSnapshot snapshot;
  SentRoles sent;
  const std::uint64_t version = version_of_roles(GetActiveSnapshot()) + sent.version();
  if (version == version_known_as_sent) return {};
  const core::RoleState now = read_roles(GetActiveSnapshot());
  const core::SentRoleFacts& facts = sent.read();
  const bool is_unchanged = sent.bring_up_to_date(now);
  PG(CommandCounterIncrement());
  if (is_unchanged) version_known_as_sent = version;
  return is_unchanged || facts.empty() ? std::vector<core::RoleUpdate>() : core::updates_between(facts, now);
}

void send_update(const core::RoleUpdate& update, const Publications& publications) {
  core::Event event = start_event(update.tag, update.shown);
  event.role_name = pg::role_name(BOOTSTRAP_SUPERUSERID);
  event.search_path.clear();
  event.context.settings.clear();
  core::RoleChange change{.steps = qualified_steps(update.steps), .reconciles = true};
  change.steps_without_grantors = update.steps_without_grantors;
  address_role_change(event, std::move(change), publications);
  send(event, publications);
}

}  // namespace

void send_cluster_changes(const Publications& publications) {
  std::vector<core::RoleUpdate> updates;
  if (std::ranges::any_of(publications, carries_roles) && keeps_state()) updates = take_role_updates();
  for (const core::RoleUpdate& update : updates)
    if (!update.comes_last) send_update(update, publications);
  send_database_changes(publications);
  for (core::Event& event : take_owner_changes(publications)) send(event, publications);
  for (const core::RoleUpdate& update : updates)
    if (update.comes_last) send_update(update, publications);
}

void forget_roles_unless_carried(const Publications& publications) {
  if (std::ranges::any_of(publications, carries_roles)) return;
  const pg::FreshSnapshot snapshot;
  SentRoles sent;
  for (const auto& [fact, values] : sent.read()) sent.remove(fact);
  PG(CommandCounterIncrement());
}

void address_role_change(core::Event& event, core::RoleChange change, const Publications& publications) {
  for (const Publication& publication : publications)
    if (carries_roles(publication)) event.context.publications.push_back(publication.name);
  change.cluster = store::system_identifier();
  change.server_major = pg::compat::kMajor;
  event.context.body = std::move(change);
  withhold_passwords(event, publications);
}

OwnRoleChanges::OwnRoleChanges() {
  PG(CommandCounterIncrement());
  first_command_ = GetCurrentCommandId(false);
}

// Both states are read under one snapshot, so that they differ in nothing that another transaction has done.
std::optional<core::Strings> OwnRoleChanges::take_as_sent() const {
  if (std::ranges::none_of(*publications(), carries_roles) || !keeps_state()) return std::nullopt;
  const pg::Scratch scratch;
  const pg::FreshSnapshot snapshot;
  SnapshotData earlier = *GetActiveSnapshot();
  earlier.curcid = first_command_;
  if (version_of_roles(&earlier) == version_of_roles(GetActiveSnapshot())) return core::Strings();
  const core::RoleState before = read_roles(&earlier);
  const core::RoleState after = read_roles(GetActiveSnapshot());
  if (SentRoles sent; !sent.read().empty()) {
    for (const auto& [fact, value] : before.facts)
      if (!after.value(fact)) sent.remove(fact);
    for (const auto& [fact, value] : after.facts)
      if (before.value(fact) != value) sent.replace(fact, value);
    PG(CommandCounterIncrement());
  }
  return core::grants_without_grantors(before, after);
}

}  // namespace ddlrepl::catalog
