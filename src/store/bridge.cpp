#include "store/bridge.hpp"

#include <array>

#include "core/copies.hpp"
#include "core/formats.hpp"
#include "core/projection.hpp"
#include "pg/compat.hpp"
#include "pg/jsonb.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/detoast.h"
#include "access/toast_compression.h"
#include "commands/publicationcmds.h"
}

namespace ddlrepl::store {
namespace {

enum Column { kId = 1, kOrigin, kTime, kTag, kText, kPath, kRole, kDialect, kDatabase, kSchemaName, kContext };

constexpr std::array<Oid, kContext> kTypes{INT8OID, TEXTOID, TIMESTAMPTZOID, TEXTOID, TEXTOID, TEXTOID,
                                           TEXTOID, TEXTOID, TEXTOID,        TEXTOID, JSONBOID};

const char* const kSkipHint = "ddlrepl did not write this row.  Get past it with ddlrepl.skip.";

void check_columns(TupleDesc columns) {
  for (int i = 0; i < kContext; i++)
    if (i >= columns->natts || TupleDescAttr(columns, i)->atttypid != kTypes.at(i))
      pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                .text = "the columns of ddlrepl.ddl_events have been changed",
                .hint = "Drop the extension and create it again."});
}

[[noreturn]] void malformed(const std::string& why) {
  pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE, .text = "malformed event: " + why, .hint = kSkipHint});
}

Datum field(HeapTuple row, TupleDesc columns, Column column) {
  const pg::Field value = pg::field_of(row, columns, column);
  if (!value) malformed(pg::quoted(NameStr(TupleDescAttr(columns, column - 1)->attname)) + " is null");
  return *value;
}

bool too_large(Datum value) { return PG(toast_raw_datum_size(value)) > core::kMaxEventBytes; }

void check_size(Datum value, const char* hint) {
  if (too_large(value))
    pg::fail({.sqlstate = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
              .text = "event is larger than " + std::to_string(core::kMaxEventBytes >> 20) + " MB",
              .hint = hint});
}

// nextval would change lastval() and, on Babelfish, SCOPE_IDENTITY().
int64 next_id() {
  const Oid sequence = own_relation("event_ids");
  const BriefLock lock(sequence, 0);
  const pg::Role role(BOOTSTRAP_SUPERUSERID);
  const int64 next = DatumGetInt64(pg::call(F_PG_SEQUENCE_LAST_VALUE, {ObjectIdGetDatum(sequence)}).value_or(0)) + 1;
  PG(DirectFunctionCall2(setval_oid, ObjectIdGetDatum(sequence), Int64GetDatum(next)));
  return next;
}

pg::Field optional_text(const std::optional<std::string>& text) { return text ? pg::to_text(*text) : pg::Field(); }

std::vector<pg::Field> fields_of(const core::Event& event) {
  const Datum text = pg::to_text(event.ddl_text);
  const Datum context = pg::to_jsonb(core::encode(event.context));
  for (Datum value : {text, context}) check_size(value, "Split the statement into smaller ones.");
  return {Int64GetDatum(event.id),
          pg::to_text(event.origin),
          TimestampTzGetDatum(event.happened_at),
          pg::to_text(event.command_tag),
          text,
          pg::to_text(event.search_path),
          pg::to_text(event.role_name),
          pg::to_text(core::to_string(event.dialect)),
          optional_text(event.logical_database),
          optional_text(event.physical_schema),
          context};
}

std::string token_of(const std::string& publication) { return core::token_of(pg::in_utf8(publication)); }

// No other session ever sees the row, so it needs no entry in the index.
void send_without_keeping(const pg::OpenRelation& bridge, const std::vector<pg::Field>& fields) {
  const pg::FreshSnapshot snapshot;
  std::vector<Datum> values(RelationGetNumberOfAttributes(bridge.get()));
  std::array<bool, MaxTupleAttributeNumber> nulls{};
  for (std::size_t i = 0; i < values.size(); i++) {
    nulls.at(i) = i >= fields.size() || !fields[i];
    if (i < fields.size()) values[i] = fields[i].value_or(0);
  }
  HeapTuple row = PG(heap_form_tuple(RelationGetDescr(bridge.get()), values.data(), nulls.data()));
  PG(simple_heap_insert(bridge.get(), row));
  PG(CommandCounterIncrement());
  // pgoutput drops a delete that was logged without its key.
  const pg::Swap<char> no_key(bridge->rd_rel->relreplident, REPLICA_IDENTITY_NOTHING);
  PG(simple_heap_delete(bridge.get(), &row->t_self));
}

// The lock on the bridge keeps the filters as they are until this transaction ends.
core::PublicationNames takers_of_copies(const pg::OpenRelation& bridge, const core::Event& event) {
  core::PublicationNames filtered = core::audience_of(event);
  std::erase_if(filtered, [&](const std::string& name) {
    return !PG(pg::compat::is_filtered(get_publication_oid(name.c_str(), true), RelationGetRelid(bridge.get()))) ||
           !PG(GetPublicationByName(name.c_str(), false))->pubactions.pubinsert;
  });
  return filtered;
}

void send_copies(const pg::OpenRelation& bridge, const core::Event& event) {
  const core::PublicationNames filtered = takers_of_copies(bridge, event);
  core::Strings tokens;
  for (const std::string& name : filtered) tokens.push_back(token_of(name));
  for (std::size_t i = 0; i < filtered.size(); i++) {
    const pg::Scratch scratch;
    core::Event copy = core::project(event, {filtered[i]});
    copy.origin = core::origin_of_copy(tokens[i], event.origin);
    copy.context.later_copies.assign(tokens.begin() + static_cast<std::ptrdiff_t>(i) + 1, tokens.end());
    send_without_keeping(bridge, fields_of(copy));
  }
}

}  // namespace

core::Event read_event(HeapTuple row, TupleDesc columns) {
  check_columns(columns);
  const auto text = [&](Column column) { return pg::text_of(field(row, columns, column)); };
  core::Event event;
  event.id = DatumGetInt64(field(row, columns, kId));
  event.origin = text(kOrigin);
  event.happened_at = DatumGetTimestampTz(field(row, columns, kTime));
  event.command_tag = text(kTag);
  // An event that cannot be replayed must still be named, so that it can be skipped: read_context refuses it.
  event.ddl_text = too_large(field(row, columns, kText)) ? "(too long to show)" : text(kText);
  event.search_path = text(kPath);
  event.role_name = text(kRole);
  try {
    event.dialect = core::parse_dialect(text(kDialect));
  } catch (const core::Malformed&) {
    event.dialect = core::Dialect::postgres;
  }
  if (pg::field_of(row, columns, kDatabase)) event.logical_database = text(kDatabase);
  if (pg::field_of(row, columns, kSchemaName)) event.physical_schema = text(kSchemaName);
  core::recognize_copy(event);
  return event;
}

core::Context read_context(HeapTuple row, TupleDesc columns) {
  check_columns(columns);
  for (Column column : {kText, kPath, kContext}) check_size(field(row, columns, column), kSkipHint);
  try {
    core::Context context = core::decode(pg::from_jsonb(field(row, columns, kContext), core::kMaxNesting),
                                         pg::text_of(field(row, columns, kTag)));
    core::parse_dialect(pg::text_of(field(row, columns, kDialect)));
    const TimestampTz happened_at = DatumGetTimestampTz(field(row, columns, kTime));
    if (!IS_VALID_TIMESTAMP(context.transaction_start) || !IS_VALID_TIMESTAMP(happened_at))
      throw core::Malformed("a time is out of range");
    return context;
  } catch (const core::Malformed& error) {
    malformed(error.what());
  } catch (const core::UnknownFormat& error) {
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = std::string("event has the unknown format ") + error.what(),
              .hint = "The publisher has a later version of ddlrepl, so this subscriber needs upgrading: install that "
                      "version here, restart, and run ALTER EXTENSION ddlrepl UPDATE.  No event is lost meanwhile."});
  }
}

void write_event(core::Event& event) {
  const core::PublicationNames audience = core::audience_of(event);
  event = core::project(std::move(event), audience);
  const pg::OpenRelation bridge(bridge_table(), RowExclusiveLock);
  check_columns(RelationGetDescr(bridge.get()));
  event.origin = origin();
  event.id = next_id();
  bridge.insert(fields_of(event));
  send_copies(bridge, event);
}

// The server's default compression would take longer than all the rest.
void send_rows(core::Event& event) {
  const pg::OpenRelation bridge(bridge_table(), RowExclusiveLock);
  TupleDesc columns = RelationGetDescr(bridge.get());
  check_columns(columns);
  event.origin = origin();
  event.id = next_id();
  PG(IncrTupleDescRefCount(columns));  // An invalidation may replace it meanwhile.
  {
    auto* context = TupleDescAttr(columns, kContext - 1);
#ifdef USE_LZ4
    const pg::Swap<char> quick(context->attcompression, TOAST_LZ4_COMPRESSION);
#else
    const pg::Swap<char> quick(context->attstorage, TYPSTORAGE_EXTERNAL);
#endif
    if (takers_of_copies(bridge, event) != core::audience_of(event)) send_without_keeping(bridge, fields_of(event));
    send_copies(bridge, event);
  }
  PG(DecrTupleDescRefCount(columns));
}

std::optional<TimestampTz> stored_time_of(const core::Event& event) {
  const pg::OpenRelation bridge(bridge_table(), AccessShareLock);
  SnapshotData uncommitted_too;
  InitDirtySnapshot(uncommitted_too);
  pg::Scan scan(bridge, pg::replica_identity_index(bridge),
                {{kId, F_INT8EQ, Int64GetDatum(event.id)}, {kOrigin, F_TEXTEQ, pg::to_text(event.origin)}},
                &uncommitted_too);
  HeapTuple row = scan.next();
  return row == nullptr ? std::nullopt : std::optional(DatumGetTimestampTz(bridge.field(row, kTime).value_or(0)));
}

void keep_event(const core::Event& event, HeapTuple row, const core::Event* onward) {
  if (has_event(event)) return;
  const pg::OpenRelation bridge(bridge_table(), RowExclusiveLock);
  std::vector<pg::Field> fields;
  for (int column = kId; column <= kContext; column++) fields.push_back(bridge.field(row, column));
  fields.at(kOrigin - 1) = pg::to_text(event.origin);
  if (onward == nullptr) return bridge.insert(event.copy_for.empty() ? fields : fields_of(event));
  const core::Event sent = core::project(*onward, core::audience_of(*onward));
  fields.at(kText - 1) = pg::to_text(sent.ddl_text);
  fields.back() = pg::to_jsonb(core::encode(sent.context));
  bridge.insert(event.copy_for.empty() ? fields : fields_of(sent));
  send_copies(bridge, sent);
}

std::string filter_for_copies(const std::string& publication) {
  return "starts_with(origin, " + pg::literal(core::origin_of_copy(token_of(publication), "")) + ')';
}

}  // namespace ddlrepl::store
