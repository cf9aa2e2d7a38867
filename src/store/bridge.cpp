#include "store/bridge.hpp"

#include <array>

#include "core/formats.hpp"
#include "core/projection.hpp"
#include "pg/jsonb.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/detoast.h"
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
  const Datum text = pg::to_text(event.ddl_text);
  const Datum context = pg::to_jsonb(core::encode(event.context));
  for (Datum value : {text, context}) check_size(value, "Split the statement into smaller ones.");
  event.origin = origin();
  event.id = next_id();
  bridge.insert({Int64GetDatum(event.id), pg::to_text(event.origin), TimestampTzGetDatum(event.happened_at),
                 pg::to_text(event.command_tag), text, pg::to_text(event.search_path), pg::to_text(event.role_name),
                 pg::to_text(core::to_string(event.dialect)), optional_text(event.logical_database),
                 optional_text(event.physical_schema), context});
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

void keep_event(const core::Event& event, HeapTuple row, const core::Context* context) {
  if (has_event(event)) return;
  const pg::OpenRelation bridge(bridge_table(), RowExclusiveLock);
  std::vector<pg::Field> fields;
  for (int column = kId; column <= kContext; column++) fields.push_back(bridge.field(row, column));
  fields.at(kOrigin - 1) = pg::to_text(event.origin);
  if (context != nullptr) fields.back() = pg::to_jsonb(core::encode(*context));
  bridge.insert(fields);
}

}  // namespace ddlrepl::store
