#include "replay/forward.hpp"

#include "pg/relations.hpp"
#include "rows/sending.hpp"
#include "rows/storage.hpp"
#include "subscription/view_rows.hpp"

namespace ddlrepl::replay {
namespace {

bool in_scope(const catalog::Publication& publication, const std::string& schema, const std::string& table) {
  return core::contains(publication.schemas, schema) ||
         publication.in_scope(
             {pg::find_schema(schema), table.empty() ? InvalidOid : pg::find_relation({schema, table})});
}

// Where nobody has called publish, FOR ALL TABLES still carries the rows, and its subscribers need the DDL.
std::vector<const catalog::Publication*> outlets_among(const catalog::Publications& publications) {
  const bool configured = catalog::any_captures(publications);
  std::vector<const catalog::Publication*> outlets;
  for (const catalog::Publication& publication : publications)
    if (configured ? publication.captures : publication.all_tables) outlets.push_back(&publication);
  return outlets;
}

}  // namespace

Forward::Forward(const core::Event& event)
    : event_(event), publications_(catalog::publications()), outlets_(outlets_among(*publications_)), parts_(outlets_) {
  widen_audience();
}

core::PublicationNames Forward::outlet_names() const {
  core::PublicationNames names;
  for (const catalog::Publication* outlet : outlets_) names.push_back(outlet->name);
  return names;
}

Observer* Forward::observer() {
  return parts_.wanted() && event_.context.as<core::SchemaChange>() != nullptr ? &parts_ : nullptr;
}

void Forward::address(core::Context& context, const std::optional<std::vector<core::Command>>& steps) const {
  core::Strings audience = audience_;
  context.parts.clear();
  for (const auto& [publication, commands] : parts_.parts()) {
    std::erase(audience, publication);
    if (!commands.empty()) context.parts.push_back({{publication}, commands});
  }
  context.publications = steps ? core::Strings() : audience;
  if (steps) context.parts.push_back({audience, *steps});
  // The next node too has to run a translated event as its own subscription's owner, and in PostgreSQL's dialect.
  if (!context.translation) return;
  context.translation->publications = audience;
  context.translation->steps.clear();
  for (const core::Command& step : steps.value_or(std::vector<core::Command>()))
    context.translation->steps.push_back(step.sql);
}

void Forward::widen_audience() {
  const core::Context& context = event_.context;
  for (const catalog::Publication* outlet : outlets_) {
    const auto has_object = [&](const core::Object& object) { return in_scope(*outlet, object.schema, object.table); };
    const auto has_table = [&](const core::TableChange& table) {
      return in_scope(*outlet, table.name.schema, table.name.name);
    };
    const bool wanted = context.as<core::RoleChange>() != nullptr ? outlet->roles || !outlet->captures
                        : context.as<core::DatabaseChange>() != nullptr
                            ? outlet->carries_database()
                            : outlet->all_tables || event_.is_bookkeeping() || context.objects().empty() ||
                                  std::any_of(context.objects().begin(), context.objects().end(), has_object) ||
                                  std::any_of(context.tables().begin(), context.tables().end(), has_table);
    if (wanted) core::add_all(audience_, {outlet->name});
  }
}

core::Context Forward::context(const subscription::Tables& tables, const subscription::Copies& copies,
                               const std::optional<std::vector<core::Command>>& steps) {
  widen_audience();
  core::Context context = event_.context;
  address(context, steps);

  std::vector<core::TableChange> changes;
  for (const core::TableChange& table : event_.context.tables()) {
    const Oid oid = pg::find_relation(table.name);
    if (!pg::is_table(oid)) continue;
    if (table.join != core::Join::unchanged)
      for (const catalog::Publication* outlet : outlets_) outlet->adopt(oid);
    core::TableChange entry = catalog::table_entry(oid, *publications_);
    entry.was = table.was;
    entry.rows_left = table.rows_left;
    entry.identity = table.identity;
    entry.identity_index = table.identity_index;
    entry.identity_released = table.identity_released;
    if (tables.gets_rows(table)) rows::announce_rows_again(oid, table, entry, *publications_);
    if (table.join != core::Join::unchanged) entry.join = core::Join::follow;
    if (tables.is_entering(table)) {  // its rows arrive here next, and go on through the stream
      entry.entering = entry.covered_by;
      entry.definition = table.definition;
      entry.ties = table.ties;
      entry.resent = !rows::has_rows(oid);
    }
    changes.push_back(std::move(entry));
  }
  for (const auto& [oid, rows] : copies.emptied())
    if (pg::is_table(oid)) changes.push_back(subscription::entry_of_emptied(oid, rows, *publications_));
  context.set_tables(std::move(changes));
  if (auto* change = std::get_if<core::SchemaChange>(&context.body); change && !subscription::passes_view_rows_on())
    change->filled_view.reset();

  auto* positions = std::get_if<core::SequencePositions>(&context.body);
  if (positions == nullptr) return context;
  for (core::Sequence& sequence : positions->sequences) {
    const auto place = catalog::place_of(pg::relation_address(pg::find_relation(sequence.name)));
    sequence.publications.clear();
    for (const catalog::Publication* outlet : outlets_)
      if (place && outlet->in_scope(*place)) sequence.publications.push_back(outlet->name);
  }
  return context;
}

}  // namespace ddlrepl::replay
