// ddlrepl.sync_sequences: logical replication does not carry the positions of sequences.

#include <span>

#include "babelfish/server.hpp"
#include "catalog/extension.hpp"
#include "catalog/outbox.hpp"
#include "catalog/subjects.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "tcop/utility.h"
}

namespace ddlrepl::capture {
namespace {

constexpr std::size_t kSequencesPerEvent = 1000;

// A sequence that feeds a default of a table in scope counts too.
core::Strings audience_for(Oid sequence, const catalog::Publications& publications) {
  core::Strings audience =
      catalog::subject_for(pg::relation_address(sequence), core::Action::changed, publications).audience;
  for (const catalog::Publication& publication : publications) {
    if (!publication.captures || core::contains(audience, publication.name)) continue;
    const core::Strings users = pg::query_column(
        "SELECT adrelid FROM pg_depend JOIN pg_attrdef a ON classid = 'pg_attrdef'::regclass AND objid = a.oid "
        "WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::oid",
        {std::to_string(sequence)});
    if (std::any_of(users.begin(), users.end(), [&](auto& table) { return publication.covers(pg::to_oid(table)); }))
      audience.push_back(publication.name);
  }
  return audience;
}

}  // namespace

SQL_FUNCTION(ddlrepl_sync_sequences) {
  catalog::require_superuser("sync_sequences");
  PG(PreventCommandIfReadOnly("ddlrepl.sync_sequences()"));
  const auto publications = catalog::publications();
  if (!catalog::any_captures(*publications))
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "nothing is published from this database",
              .hint = "Call ddlrepl.sync_sequences on the publisher, after ddlrepl.publish."});
  std::vector<core::Sequence> sequences;
  for (const std::string& oid : pg::query_column(
           "SELECT oid FROM pg_class WHERE relkind = 'S' AND relpersistence <> 't' "
           "AND relnamespace <> 'ddlrepl'::regnamespace AND relnamespace::regnamespace::text <> $1 ORDER BY oid",
           {babelfish::installed() ? "sys" : ""})) {
    const pg::Scratch scratch;
    core::Sequence sequence{pg::name_of(pg::to_oid(oid)), audience_for(pg::to_oid(oid), *publications)};
    if (sequence.publications.empty()) continue;
    const core::Strings position = pg::query("SELECT last_value, is_called FROM " + pg::qualified(sequence.name)).at(0);
    sequence.last_value = std::stoll(position[0]);
    sequence.is_called = position[1] == "t";
    sequences.push_back(std::move(sequence));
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

}  // namespace ddlrepl::capture
