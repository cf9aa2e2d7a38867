// No writer waits for another. Two may send the same change, which does no harm, and each then leaves a row for it.
#include "capture/unseen.hpp"

#include "capture/preload.hpp"
#include "catalog/unseen_facts.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "store/sent_state.hpp"

extern "C" {
#include "catalog/pg_event_trigger.h"
}

namespace ddlrepl::capture {
namespace {

using catalog::UnseenFact;
using catalog::UnseenFacts;

constexpr std::size_t kMostNotedRelations = 10000;

// This row says that the others are complete.
const core::Strings kStarted{"started"};

// What tells a session, without reading all relations again, that nothing has changed since it last compared them.
struct LastLook {
  bool holds = false;
  std::set<Oid> relations_with_facts;
  UnseenFacts event_triggers;
  std::set<Oid> changed_relations;
};

LastLook& last_look() {
  static auto* look = new LastLook;  // never destroyed: invalidations arrive until the process ends
  return *look;
}

bool may_have_own_changes = false;
bool has_dropped_event_trigger = false;  // A row that this transaction has removed cannot tell who did.

void note_relation(Oid relation) {
  LastLook& look = last_look();
  look.holds &= OidIsValid(relation) && look.changed_relations.size() < kMostNotedRelations;
  if (look.holds) look.changed_relations.insert(relation);
}

bool is_as_last_seen() {
  PG(AcceptInvalidationMessages());
  LastLook& look = last_look();
  for (Oid relation : std::exchange(look.changed_relations, {}))
    if (look.relations_with_facts.contains(relation) || catalog::has_relation_fact(relation)) look.holds = false;
  // The server tells of each change to an event trigger, but not of a new comment on one.
  return look.holds && (look.event_triggers.empty() || look.event_triggers == catalog::read_event_trigger_facts());
}

class SentFacts {
 public:
  SentFacts() {
    for (pg::Scan scan(table_); HeapTuple row = scan.next();) {
      const core::Strings entries = pg::names_in_array(table_.field(row, 1).value());
      all_rows_.push_back(row->t_self);
      is_started_ |= entries == kStarted;
      is_committed_ &= !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
      if (entries == kStarted) continue;
      const UnseenFact fact{static_cast<UnseenFact::Kind>(entries.at(0).at(0)), pg::to_oid(entries.at(1)),
                            entries.at(2)};
      rows_[fact].emplace_back(row->t_self, core::Strings(entries.begin() + 3, entries.end()));
    }
  }

  void clear() const {
    for (const ItemPointerData& row : all_rows_) store::remove_sent_row(table_, row);
  }

  // `settle` is asked about each difference, and returns whether the present value counts as sent now. The result says
  // whether there was nothing to do, as every transaction sees it.
  using Settle = std::function<bool(const UnseenFact&, const core::Strings& before, const core::Strings& now)>;
  bool bring_up_to_date(UnseenFacts present, const Settle& settle) {
    if (!is_started_) store::add_sent_row(table_, kStarted);
    bool was = is_started_ && is_committed_;
    for (const auto& [fact, rows] : rows_) present.try_emplace(fact);
    for (const auto& [fact, value] : present) {
      const std::vector<Row>& rows = rows_[fact];
      const auto other =
          std::find_if(rows.begin(), rows.end(), [&now = value](auto& row) { return row.second != now; });
      if (!rows.empty() && other == rows.end()) continue;
      was = false;
      if (is_started_ && !settle(fact, rows.empty() ? core::Strings() : other->second, value)) continue;
      for (const Row& row : rows) store::remove_sent_row(table_, row.first);
      core::Strings entries{std::string(1, static_cast<char>(fact.kind)), std::to_string(fact.object), fact.index};
      entries.insert(entries.end(), value.begin(), value.end());
      if (!value.empty()) store::add_sent_row(table_, entries);
    }
    return was;
  }

 private:
  using Row = std::pair<ItemPointerData, core::Strings>;

  pg::OpenRelation table_{store::own_relation("sent_facts"), RowExclusiveLock};
  std::map<UnseenFact, std::vector<Row>> rows_;
  std::vector<ItemPointerData> all_rows_;
  bool is_started_ = false;
  bool is_committed_ = true;
};

bool is_needed() { return !is_shared_preloaded() && store::is_current(); }

// Without publications, others' changes are left for later.
void compare(const catalog::Publications* publications) {
  const pg::Scratch scratch;
  pg::on_catalog_change(note_relation, {EVENTTRIGGEROID});
  PG(CommandCounterIncrement());
  if (is_as_last_seen()) return;
  const pg::FreshSnapshot snapshot;
  LastLook& look =
      last_look() = {.holds = true, .relations_with_facts = {}, .event_triggers = {}, .changed_relations = {}};
  try {
    // What was sent is read first, so that a change which commits meanwhile can only be sent once more.
    SentFacts sent;
    PG(AcceptInvalidationMessages());
    UnseenFacts present = catalog::read_relation_facts();
    for (const auto& [fact, value] : present) look.relations_with_facts.insert(catalog::relation_of(fact));
    look.event_triggers = catalog::read_event_trigger_facts();
    present.insert(look.event_triggers.begin(), look.event_triggers.end());
    const auto settle = [&](const UnseenFact& fact, const core::Strings& before, const core::Strings& now) {
      const bool is_trigger = fact.kind == UnseenFact::Kind::event_trigger;
      if (is_trigger ? now.empty() && has_dropped_event_trigger : !OidIsValid(catalog::relation_of(fact))) return true;
      return catalog::is_own_change(fact) || (publications != nullptr && send_fact(fact, before, now, *publications));
    };
    if (!sent.bring_up_to_date(std::move(present), settle)) look.holds = false;
    PG(CommandCounterIncrement());
  } catch (...) {
    look.holds = false;
    throw;
  }
}

}  // namespace

void send_unseen_changes(const catalog::Publications& publications) {
  if (is_needed() && catalog::any_captures(publications)) compare(&publications);
}

void note_seen_statement() { may_have_own_changes = true; }

void note_seen_change(ObjectAccessType access, const ObjectAddress& object) {
  may_have_own_changes = true;
  has_dropped_event_trigger |= access == OAT_DROP && object.classId == EventTriggerRelationId;
}

void take_seen_changes_as_sent(bool statement_goes_on) {
  if (std::exchange(may_have_own_changes, statement_goes_on) && !XactReadOnly &&
      TransactionIdIsValid(GetTopTransactionIdIfAny()) && is_needed() &&
      catalog::any_captures(*catalog::publications()))
    compare(nullptr);
  has_dropped_event_trigger = false;
}

void forget_facts_unless_captured(const catalog::Publications& publications) {
  if (catalog::any_captures(publications)) return;
  const pg::FreshSnapshot snapshot;
  SentFacts().clear();
  last_look().holds = false;
  note_seen_statement();
}

}  // namespace ddlrepl::capture
