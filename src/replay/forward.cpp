#include "replay/forward.hpp"

#include "pg/storage.hpp"
#include "pg/relations.hpp"

namespace ddlrepl::replay {
namespace {

bool in_scope(const pg::Publication& publication, const std::string& schema, const std::string& table) {
  return core::contains(publication.schemas, schema) ||
         publication.in_scope(
             {pg::find_schema(schema), table.empty() ? InvalidOid : pg::find_relation({schema, table})});
}

}  // namespace

// Where nobody has called publish, FOR ALL TABLES still carries the rows, and its subscribers need the DDL.
Forward::Forward(const core::Event& event) : event_(event), publications_(pg::publications()) {
  const bool configured = pg::any_captures(*publications_);
  for (const pg::Publication& publication : *publications_)
    if (configured ? publication.captures : publication.all_tables) outlets_.push_back(&publication);
  widen_audience();
}

void Forward::widen_audience() {
  const core::Context& context = event_.context;
  for (const pg::Publication* outlet : outlets_) {
    const auto has_object = [&](const core::Object& object) { return in_scope(*outlet, object.schema, object.table); };
    const auto has_table = [&](const core::TableChange& table) {
      return in_scope(*outlet, table.name.schema, table.name.name);
    };
    const bool wanted = !context.cluster.empty()
                            ? outlet->roles || !outlet->captures
                            : outlet->all_tables || event_.is_bookkeeping() || context.objects.empty() ||
                                  std::any_of(context.objects.begin(), context.objects.end(), has_object) ||
                                  std::any_of(context.tables.begin(), context.tables.end(), has_table);
    if (wanted) core::add_all(audience_, {outlet->name});
  }
}

core::Context Forward::context(const Tables& tables, const Copies& copies,
                               const std::optional<std::vector<core::Command>>& steps) {
  widen_audience();
  core::Context context = event_.context;
  context.publications = steps ? core::Strings() : audience_;
  context.parts.clear();
  if (steps) context.parts.push_back({audience_, *steps});

  context.tables.clear();
  for (const core::TableChange& table : event_.context.tables) {
    const Oid oid = pg::find_relation(table.name);
    if (!pg::is_table(oid)) continue;
    if (table.join != core::Join::unchanged)
      for (const pg::Publication* outlet : outlets_) outlet->adopt(oid);
    core::TableChange entry = pg::table_entry(oid, *publications_);
    entry.was = table.was;
    entry.identity = table.identity;
    entry.resent = table.resent && tables.concerns_me(table);
    if (table.join != core::Join::unchanged) entry.join = core::Join::follow;
    if (tables.is_entering(table)) {  // its rows arrive here next, and go on through the stream
      entry.entering = entry.covered_by;
      entry.definition = table.definition;
      entry.ties = table.ties;
      entry.resent = !pg::has_rows(oid);
    }
    context.tables.push_back(std::move(entry));
  }
  for (Oid oid : copies.emptied()) {
    if (!pg::is_table(oid)) continue;
    context.tables.push_back(pg::table_entry(oid, *publications_));
    context.tables.back().resent = true;
  }

  const core::Strings mine = publications_of(my_subscription());
  for (core::Sequence& sequence : context.sequences) {
    const bool applied = core::overlap(sequence.publications, mine);
    const auto place = pg::place_of(pg::relation_address(pg::find_relation(sequence.name)));
    sequence.publications.clear();
    for (const pg::Publication* outlet : outlets_)
      if (applied && place && outlet->in_scope(*place)) sequence.publications.push_back(outlet->name);
  }
  return context;
}

}  // namespace ddlrepl::replay
