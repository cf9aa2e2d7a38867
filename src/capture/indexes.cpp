#include "capture/indexes.hpp"

#include "capture/events.hpp"
#include "capture/subjects.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "pg/table.hpp"

extern "C" {
#include "catalog/pg_index.h"
}

namespace ddlrepl::capture {

std::vector<core::Name> invalid_indexes() {
  std::vector<core::Name> names;
  const pg::Table indexes(IndexRelationId, AccessShareLock);
  pg::Scan scan(indexes, InvalidOid, {{Anum_pg_index_indisvalid, F_BOOLEQ, BoolGetDatum(false)}}, nullptr);
  while (HeapTuple row = scan.next()) {
    const auto* index = pg::form<Form_pg_index>(row);
    if (PG(get_rel_relkind(index->indexrelid)) == RELKIND_INDEX) names.push_back(pg::name_of(index->indexrelid));
  }
  return names;
}

void send_repaired_indexes(const std::vector<core::Name>& indexes, const pg::Publications& publications) {
  for (const core::Name& name : indexes) {
    const Oid index = pg::find_relation(name);
    const Subject subject = subject_for(pg::relation_address(index), core::Action::changed, publications);
    if (subject.audience.empty()) continue;
    const std::string definition = pg::shape_of(index);
    const core::Tokens tokens = pg::scan(definition);
    const std::size_t at = tokens.at(core::find_word(tokens, "index")).span.end;
    core::Event event = start_event("CREATE INDEX", definition);
    event.role_name = pg::role_name(pg::cached<Form_pg_class>(RELOID, index)->relowner);
    event.context.publications = subject.audience;
    // An interrupted DROP INDEX CONCURRENTLY leaves an invalid index too, and subscribers still have that one.
    event.context.steps = qualified_steps({core::edited(definition, {{{at, at}, " IF NOT EXISTS"}})});
    send(event, publications);
  }
}

}  // namespace ddlrepl::capture
