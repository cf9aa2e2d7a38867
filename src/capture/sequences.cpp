// Logical replication does not carry the positions of sequences. ddlrepl.sync_sequences sends them as events, and a
// switchover reads and sets them itself.

#include <span>

#include "capture/bringing.hpp"
#include "catalog/outbox.hpp"
#include "catalog/subjects.hpp"
#include "dialect/dialect.hpp"
#include "pg/relations.hpp"
#include "pg/sequences.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::capture {
namespace {

constexpr std::size_t kSequencesPerEvent = 1000;

}  // namespace

SQL_FUNCTION(ddlrepl_sync_sequences) {
  store::require_superuser("sync_sequences");
  PG(PreventCommandIfReadOnly("ddlrepl.sync_sequences()"));
  const auto publications = catalog::publications();
  if (!catalog::any_captures(*publications))
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "nothing is published from this database",
              .hint = "Call ddlrepl.sync_sequences on the publisher, after ddlrepl.publish."});
  survey_unknown_needs(*publications);
  std::vector<core::Sequence> sequences;
  for (const std::string& oid : pg::query_column(
           "SELECT oid FROM pg_class WHERE relkind = 'S' AND relpersistence <> 't' "
           "AND relnamespace <> 'ddlrepl'::regnamespace AND relnamespace::regnamespace::text <> $1 ORDER BY oid",
           {dialect::current().own_schema()})) {
    const pg::Scratch scratch;
    const auto position = pg::sequence_position(pg::to_oid(oid));
    core::Strings audience =
        catalog::subject_for(pg::relation_address(pg::to_oid(oid)), core::Action::changed, *publications).audience;
    if (position && !audience.empty())
      sequences.push_back(
          {pg::name_of(pg::to_oid(oid)), std::move(audience), position->last_value, position->is_called});
  }
  for (std::size_t first = 0; first < sequences.size(); first += kSequencesPerEvent) {
    const auto batch = std::span(sequences).subspan(first, std::min(kSequencesPerEvent, sequences.size() - first));
    core::Event event =
        catalog::start_bookkeeping("positions of sequences", core::SequencePositions{{batch.begin(), batch.end()}});
    for (const core::Sequence& sequence : batch) core::add_all(event.context.publications, sequence.publications);
    catalog::send(event, *publications);
  }
  PG_RETURN_INT64(static_cast<int64>(sequences.size()));
}

SQL_FUNCTION(ddlrepl_sequence_position) {
  store::require_superuser("sequence_position");
  const auto position = pg::sequence_position(PG_GETARG_OID(0));
  if (!position) PG_RETURN_NULL();
  return pg::result_row(fcinfo, {Int64GetDatum(position->last_value), BoolGetDatum(position->is_called)});
}

SQL_FUNCTION(ddlrepl_set_sequence_position) {
  store::require_superuser("set_sequence_position");
  pg::set_sequence_position(PG_GETARG_OID(0), {.last_value = PG_GETARG_INT64(1), .is_called = PG_GETARG_BOOL(2)});
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::capture
