#include "subscription/gaps.hpp"

#include "core/slot_token.hpp"
#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "store/extension.hpp"
#include "subscription/records.hpp"

extern "C" {
#include "utils/pg_lsn.h"
}

namespace ddlrepl::subscription {
namespace {

// In the place of a token, this says that the slot was lost before its token was known. No later slot has it.
constexpr const char* kLostToken = "lost";

struct RemoteSlot {
  std::string lost_because{};  // empty if it can be read
  XLogRecPtr confirmed = InvalidXLogRecPtr;
  XLogRecPtr end_of_wal = InvalidXLogRecPtr;  // invalid on a standby
  bool is_synchronized = false;               // It is the copy of a failover slot.
  std::string token{};                        // empty if the publisher's ddlrepl is missing or too old
};

RecordFile file_of_look(Oid subscription) { return {subscription, "-slot"}; }

XLogRecPtr position_in(const std::string& text) {
  return text.empty() ? InvalidXLogRecPtr
                      : DatumGetLSN(PG(DirectFunctionCall1(pg_lsn_in, CStringGetDatum(text.c_str()))));
}

// The row is read as JSON because the view's columns differ between versions. Only a superuser can have made a
// function in C, so nobody else's code runs as the subscription's login.
RemoteSlot ask_about_slot(const Publisher& publisher, const std::string& name) {
  const std::string slot = pg::literal(name) + "::pg_catalog.name";
  const pg::Rows rows = publisher.query(R"(
    SELECT CASE WHEN j ->> 'invalidation_reason' <> 'wal_removed' THEN j ->> 'invalidation_reason'
                WHEN wal_status = 'lost' THEN 'see max_slot_wal_keep_size' END,
           confirmed_flush_lsn::text, CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn()::text END,
           j ->> 'synced',
           (SELECT proname::text FROM pg_proc WHERE proname = 'slot_token' AND probin = '$libdir/ddlrepl')
    FROM pg_replication_slots s, to_jsonb(s) j WHERE database = current_database() AND slot_name = )" +
                                            slot,
                                        5);
  if (rows.empty()) return {.lost_because = "the publisher has no such slot"};
  const core::Strings& row = rows.front();
  if (!row[0].empty()) return {.lost_because = "the publisher has invalidated it (" + row[0] + ")"};
  return {.confirmed = position_in(row[1]),
          .end_of_wal = position_in(row[2]),
          .is_synchronized = row[3] == "true",
          .token = row[4].empty() ? "" : publisher.query("SELECT ddlrepl.slot_token(" + slot + ")", 1).at(0).at(0)};
}

// What a subscription remembers of its slot.
struct KnownSlot {
  std::string token{};
  TimeLineID timeline = 0;
  bool is_replaced = false;  // on purpose, so that what the last one was told means nothing
};

KnownSlot known_slot(const Subscription& subscription) {
  const pg::Rows rows = pg::query(
      "SELECT token, coalesce(timeline, 0) FROM ddlrepl.slots WHERE subscription = $1::name", {subscription.name});
  if (rows.empty()) return {};
  return {.token = rows[0][0], .timeline = pg::to_oid(rows[0][1]), .is_replaced = rows[0][0].empty()};
}

// Empty if there is no sign of one.
std::string reason_for_gap(const RemoteSlot& slot, const KnownSlot& known, XLogRecPtr acknowledged,
                           XLogRecPtr progress) {
  constexpr const char* kAdvanced = "has been advanced, or read by someone else";
  const bool is_another = !known.token.empty() && !slot.token.empty() && slot.token != known.token;
  if (is_another && slot.token.starts_with(core::kAdvancedToken)) return kAdvanced;
  if ((is_another || known.token == kLostToken) && !slot.is_synchronized) return "was lost, and has been made again";
  if (slot.end_of_wal != InvalidXLogRecPtr && slot.end_of_wal < progress)
    return "is on a publisher that has lost WAL which was applied here";
  if (known.is_replaced) return "";
  if (acknowledged != InvalidXLogRecPtr && slot.confirmed > acknowledged) return kAdvanced;
  // A slot's position also moves past WAL that has nothing to send, so it cannot show that a standby had everything.
  if (known.timeline != 0 && known.timeline < pg::compat::timeline())
    return "was read by another server, from which this one has been promoted or restored";
  return "";
}

// A gap that is on record keeps its first reason.
void store(const Subscription& subscription, const std::string& token, const std::string& reason) {
  const pg::Value gap =
      reason.empty() ? pg::Value() : "replication slot " + pg::quoted(subscription.slotname) + ' ' + reason;
  pg::query(
      "INSERT INTO ddlrepl.slots AS s (subscription, token, gap, gap_since, timeline) "
      "VALUES ($1::name, $2, $3, CASE WHEN $3 IS NOT NULL THEN now() END, $4::bigint) "
      "ON CONFLICT (subscription) DO UPDATE SET token = $2, timeline = excluded.timeline, gap = coalesce(s.gap, $3), "
      "gap_since = coalesce(s.gap_since, excluded.gap_since)",
      {subscription.name, token, gap, std::to_string(pg::compat::timeline())});
  ForceSyncCommit();  // An apply worker does not wait for its commits to be flushed.
}

core::SlotLook describe_missing(const Subscription& subscription, const RemoteSlot& slot, bool has_been_read) {
  const std::string name = "replication slot " + pg::quoted(subscription.slotname);
  if (!has_been_read)
    return {.error = name + " cannot be read: " + slot.lost_because,
            .hint = "Check the subscription's connection string, or create the slot on the publisher."};
  return {.error = name + " is lost: " + slot.lost_because,
          .hint =
              "The changes that it held cannot be sent any more, so a new slot alone would leave a gap.  Run "
              "ddlrepl mend --from PUBLISHER --to SUBSCRIBER, or clone again."};
}

}  // namespace

XLogRecPtr look_at_slot(const Subscription& subscription, const Publisher& publisher, XLogRecPtr acknowledged) {
  if (subscription.slotname == nullptr || !store::is_current()) return InvalidXLogRecPtr;
  const TimestampTz began = GetCurrentTimestamp();
  const XLogRecPtr progress = progress_of(subscription.oid);
  const RemoteSlot slot = ask_about_slot(publisher, subscription.slotname);
  const store::OwnTablesAccess access;
  const KnownSlot known = known_slot(subscription);
  core::SlotLook look;
  if (!slot.lost_because.empty()) {
    const bool has_been_read = !known.token.empty() || progress != InvalidXLogRecPtr;
    look = describe_missing(subscription, slot, has_been_read);
    if (has_been_read && known.token.empty()) store(subscription, kLostToken, "");
  } else if (!slot.is_synchronized || slot.end_of_wal != InvalidXLogRecPtr) {  // A standby's copy is not read yet.
    const std::string reason = reason_for_gap(slot, known, acknowledged, progress);
    const bool is_news = slot.token != known.token || known.timeline != pg::compat::timeline();
    if (!reason.empty() || (!slot.token.empty() && is_news)) store(subscription, slot.token, reason);
  }
  look.at = began;
  look.answered = true;
  file_of_look(subscription.oid).write(core::pack(look));
  return slot.confirmed;
}

core::SlotLook last_look_at_slot(Oid subscription) {
  return file_of_look(subscription).read<core::SlotLook>().value_or(core::SlotLook());
}

void note_attempt_to_look(Oid subscription) {
  core::SlotLook look = last_look_at_slot(subscription);
  look.at = GetCurrentTimestamp();
  look.answered = false;
  file_of_look(subscription).write(core::pack(look));
}

void record_gap(const Subscription& subscription, const std::string& error, const std::string& hint) {
  const store::OwnTablesAccess access;
  pg::query(
      "INSERT INTO ddlrepl.slots AS s VALUES ($1::name, '', $2, now(), $3) ON CONFLICT (subscription) "
      "DO UPDATE SET gap = $2, gap_since = now(), gap_hint = $3 WHERE s.gap IS NULL",
      {subscription.name, error, hint});
  ForceSyncCommit();
}

// The scan sees what a look is about to commit. The look's file, which is written before that, would be trusted too.
std::optional<core::Failure> gap_on_record(const std::string& subscription) {
  enum Column { kSubscription = 1, kGap = 3, kSince, kHint };
  if (!store::is_current()) return std::nullopt;
  const pg::OpenRelation slots(store::own_relation("slots"), AccessShareLock);
  SnapshotData uncommitted_too;
  InitDirtySnapshot(uncommitted_too);
  pg::Scan scan(slots, InvalidOid, {}, &uncommitted_too);
  while (HeapTuple row = scan.next()) {
    const pg::Field gap = slots.field(row, kGap);
    if (!gap || subscription != NameStr(*DatumGetName(slots.field(row, kSubscription).value()))) continue;
    const TimestampTz since = DatumGetTimestampTz(slots.field(row, kSince).value_or(0));
    const std::string clear = "SELECT ddlrepl.clear_gap(" + pg::literal(subscription) + ").";
    if (const pg::Field hint = slots.field(row, kHint))
      return core::Failure{.since = since,
                           .error = pg::text_of(*gap),
                           .hint = pg::text_of(*hint) + "  To accept the difference, run " + clear};
    return core::Failure{
        .since = since,
        .error = "rows and DDL may be missing, because " + pg::text_of(*gap),
        .hint =
            "Run ddlrepl mend --from PUBLISHER --to SUBSCRIBER.  If you know that nothing is missing, run " + clear};
  }
  return std::nullopt;
}

void forget_slot(const std::string& subscription) {
  if (!store::is_current()) return;
  const store::OwnTablesAccess access;
  pg::query("DELETE FROM ddlrepl.slots WHERE subscription = $1::name", {subscription});
}

void follow_rename_with_slot(const std::string& subscription, const std::string& new_name) {
  forget_slot(new_name);
  const store::OwnTablesAccess access;
  pg::query("UPDATE ddlrepl.slots SET subscription = $2::name WHERE subscription = $1::name", {subscription, new_name});
}

SQL_FUNCTION(ddlrepl_clear_gap) {
  store::require_superuser("clear_gap");
  if (PG_ARGISNULL(0))
    pg::fail({.sqlstate = ERRCODE_NULL_VALUE_NOT_ALLOWED,
              .text = "the subscription is null",
              .hint = "Take its name from ddlrepl.status."});
  const char* name = NameStr(*PG_GETARG_NAME(0));
  PG(get_subscription_oid(name, false));
  const store::OwnTablesAccess access;
  PG_RETURN_BOOL(!pg::query("UPDATE ddlrepl.slots SET gap = NULL, gap_since = NULL, gap_hint = NULL "
                            "WHERE subscription = $1::name AND gap IS NOT NULL RETURNING true",
                            {name})
                      .empty());
}

}  // namespace ddlrepl::subscription
