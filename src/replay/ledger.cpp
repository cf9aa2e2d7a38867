#include "replay/ledger.hpp"

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/bridge.hpp"
#include "store/empty_tables.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"
#include "subscription/peers.hpp"

namespace ddlrepl::replay {
namespace {

enum LogColumn { kEventId = 1, kOrigin, kSubscription, kTag, kOutcome, kParts, kHappenedAt, kLoggedRule = 13 };
enum DecisionColumn { kSql = 3, kBy, kAt, kApproved, kRule };

std::vector<pg::Key> key(int64 id, const std::string& origin) {
  return {{kEventId, F_INT8EQ, Int64GetDatum(id)}, {kOrigin, F_TEXTEQ, pg::to_text(origin)}};
}

void add_parts(Datum array, std::set<int>& parts) {
  for (const pg::Field& part : pg::read_array(array).elements)
    if (part) parts.insert(DatumGetInt32(*part));
}

core::Decision::Kind kind_of(const pg::OpenRelation& decisions, HeapTuple row) {
  if (DatumGetBool(decisions.field(row, kApproved).value())) return core::Decision::Kind::approve;
  return decisions.field(row, kSql) ? core::Decision::Kind::override : core::Decision::Kind::skip;
}

core::History history_of(const core::Event& event) {
  const pg::OpenRelation log(store::own_relation("replay_log"), AccessShareLock);
  for (;;) {
    core::History history;
    SnapshotData snapshot;
    InitDirtySnapshot(snapshot);
    TransactionId writer = InvalidTransactionId;
    {
      pg::Scan scan(log, pg::replica_identity_index(log), key(event.id, event.origin), &snapshot);
      while (HeapTuple row = scan.next()) {
        if (TransactionIdIsValid(writer = snapshot.xmin)) break;
        history.subscriptions.emplace_back(NameStr(*DatumGetName(log.field(row, kSubscription).value())));
        history.other_time |= DatumGetTimestampTz(log.field(row, kHappenedAt).value()) != event.happened_at;
        if (const pg::Field parts = log.field(row, kParts)) add_parts(*parts, history.parts);
      }
    }
    if (!TransactionIdIsValid(writer)) return history;
    PG(XactLockTableWait(writer, nullptr, nullptr, XLTW_None));
  }
}

}  // namespace

core::History identify(core::Event& event) {
  const std::string mark = '@' + std::to_string(event.happened_at);
  // A node on the way may have had to tell it from another event.
  if (event.origin.ends_with(mark)) event.origin.resize(event.origin.size() - mark.size());
  core::History history = history_of(event);
  if (!history.other_time && store::stored_time_of(event).value_or(event.happened_at) == event.happened_at)
    return history;
  event.origin += mark;
  return history_of(event);
}

std::optional<core::Decision> decision_for(const core::Event& event) {
  const pg::OpenRelation decisions(store::own_relation("decisions"), AccessShareLock);
  if (store::is_empty(decisions)) return std::nullopt;
  pg::Scan scan(decisions, pg::replica_identity_index(decisions), {{kEventId, F_INT8EQ, Int64GetDatum(event.id)}});
  std::optional<core::Decision> found;
  while (HeapTuple row = scan.next()) {
    // An empty origin was decided before any event had arrived, and stands for the only publisher.
    const std::string origin = pg::text_of(decisions.field(row, kOrigin).value());
    if (origin != event.origin && (!origin.empty() || found || subscription::subscriptions_here().size() > 1)) continue;
    const pg::Field sql = decisions.field(row, kSql);
    found = {.kind = kind_of(decisions, row),
             .sql = sql ? pg::text_of(*sql) : "",
             .by = pg::text_of(decisions.field(row, kBy).value()),
             .at = DatumGetTimestampTz(decisions.field(row, kAt).value()),
             .rule = DatumGetInt64(decisions.field(row, kRule).value_or(0))};
  }
  return found;
}

void store_decision(int64 event_id, const std::string& origin, const core::Decision& decision) {
  using Kind = core::Decision::Kind;
  pg::query(
      "INSERT INTO ddlrepl.decisions VALUES ($1::bigint, $2, $3, $4, now(), $5::boolean, nullif($6::bigint, 0)) "
      "ON CONFLICT (event_id, origin) DO UPDATE SET (override_sql, decided_by, decided_at, approved, rule) = "
      "($3, $4, now(), excluded.approved, excluded.rule)",
      {std::to_string(event_id), origin, decision.kind == Kind::override ? pg::Value(decision.sql) : std::nullopt,
       decision.by, decision.kind == Kind::approve ? "true" : "false", std::to_string(decision.rule)});
}

void log_event(const core::Event& event, const core::ReplayPlan& plan, TimestampTz began,
               const std::optional<core::Decision>& decision, const char* route) {
  NameData subscription;
  namestrcpy(&subscription, subscription::my_subscription().name);
  std::vector<Datum> numbers;
  numbers.reserve(plan.parts.size());
  for (int part : plan.parts) numbers.push_back(Int32GetDatum(part));
  const ArrayType* array =
      PG(construct_array(numbers.data(), static_cast<int>(numbers.size()), INT4OID, 4, true, TYPALIGN_INT));
  const TimestampTz now = GetCurrentTimestamp();
  const Interval duration{now - began, 0, 0};
  std::vector<pg::Field> fields{Int64GetDatum(event.id),
                                pg::to_text(event.origin),
                                NameGetDatum(&subscription),
                                pg::to_text(event.command_tag),
                                pg::to_text(plan.outcome),
                                PointerGetDatum(array),
                                TimestampTzGetDatum(event.happened_at),
                                TimestampTzGetDatum(now),
                                PointerGetDatum(&duration)};
  if (decision && !plan.parts.empty())
    fields.insert(fields.end(),
                  {pg::to_text(decision->by), TimestampTzGetDatum(decision->at),
                   decision->kind == core::Decision::Kind::override ? pg::to_text(decision->sql) : pg::Field()});
  fields.resize(kLoggedRule - 1);
  fields.insert(fields.end(), {plan.rule != 0 ? Int64GetDatum(plan.rule) : pg::Field(), pg::to_text(route)});
  pg::OpenRelation(store::own_relation("replay_log"), RowExclusiveLock).insert(fields);
}

}  // namespace ddlrepl::replay
