#include "replay/forward.hpp"

#include "catalog/changes.hpp"
#include "catalog/identity.hpp"
#include "catalog/listings.hpp"
#include "catalog/outbox.hpp"
#include "catalog/passwords.hpp"
#include "pg/columns.hpp"
#include "rows/checksum.hpp"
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
  if (auto* roles = std::get_if<core::RoleChange>(&context.body); roles && steps)
    roles->steps.clear();  // with any verifier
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
    std::set<std::string>& seen = seen_by_[outlet->name];
    for (const core::Object& object : context.objects())
      if (in_scope(*outlet, object.schema, object.table)) seen.insert(object.identity);
    for (const core::TableChange& table : context.tables())
      for (const core::QualifiedName& name : {table.name, table.was.value_or(table.name)})
        if (in_scope(*outlet, name.schema, name.name)) seen.insert(name.text());
    const auto* update = context.as<core::TableUpdate>();
    const auto defined = update != nullptr && update->defines ? catalog::find_object(*update->defines) : std::nullopt;
    const bool has_it = !seen.empty() || parts_.has_named_object_of(*outlet) ||
                        (defined && outlet->in_scope(catalog::place_of(*defined).value_or(catalog::Place{})));
    const bool names_nothing =
        context.objects().empty() && context.tables().empty() && (update == nullptr || !update->defines);
    const bool wanted = context.as<core::RoleChange>() != nullptr       ? outlet->roles || !outlet->captures
                        : context.as<core::DatabaseChange>() != nullptr ? outlet->carries_database()
                                                                        : outlet->all_tables || has_it || names_nothing;
    if (wanted) core::add_all(audience_, {outlet->name});
  }
}

// The upstream node's account speaks of objects that an outlet may not have in scope.
void Forward::hide_from_outlets(core::Event& onward) const {
  const auto* change = onward.context.as<core::SchemaChange>();
  for (const catalog::Publication* outlet : outlets_) {
    if (outlet->all_tables) continue;
    const std::set<std::string>& seen = seen_by_.at(outlet->name);
    const bool has_named = parts_.has_named_object_of(*outlet);
    std::set<std::string>& hidden = onward.hidden[outlet->name].objects;
    for (const core::Object& object : onward.context.objects())
      if (!seen.contains(object.identity) && !(has_named && &object == onward.context.objects().data()))
        hidden.insert(object.identity);
    if (change == nullptr || !change->outcome) continue;
    for (const core::ObjectOutcome& object : change->outcome->objects)
      if (const auto here = catalog::find_object(object);
          !here || !outlet->in_scope(catalog::place_of(*here).value_or(catalog::Place{})))
        hidden.insert(object.identity);
  }
  catalog::hide_tables_from_others(onward, *publications_);
}

std::vector<core::Checksum> Forward::checksums_for_outlets(const core::RowsEnd& end) const {
  std::vector<core::Checksum> checksums;
  for (const core::Checksum& checksum : end.checksums) {
    const Oid table = pg::find_relation(checksum.table);
    if (!pg::is_table(table)) continue;
    core::Strings unreliable = pg::column_names(table);
    if (!std::ranges::all_of(checksum.computed, [&](auto& name) { return core::contains(unreliable, name); })) continue;
    std::erase_if(unreliable, [&](const std::string& name) { return core::contains(checksum.inputs, name); });
    std::ranges::move(rows::checksums_of(table, checksum.computed, unreliable, outlets_),
                      std::back_inserter(checksums));
  }
  return checksums;
}

// A key may do for the upstream node, and not for an outlet that sends the rows under their root's name.
void Forward::mend_identities_of_partitions(std::vector<core::TableChange>& changes) const {
  if (std::ranges::none_of(outlets_, &catalog::Publication::via_root)) return;
  std::set<Oid> tables;
  for (const core::TableChange& change : changes) tables.insert(pg::find_relation(change.name));
  for (const core::Object& object : event_.context.objects())
    if (const Oid table = pg::find_relation({object.schema, object.table}); pg::is_table(table))
      std::ranges::copy(pg::with_descendants(table), std::inserter(tables, tables.end()));
  for (Oid table : tables) {
    if (!catalog::sends_key_without_partition_key(table, *publications_)) continue;
    const auto known = std::ranges::find(changes, pg::name_of(table), &core::TableChange::name);
    catalog::reconcile_identity(
        table, *publications_, false,
        known != changes.end() ? *known : changes.emplace_back(catalog::table_entry(table, *publications_)));
  }
}

core::Event Forward::event(const subscription::Tables& tables, const subscription::Copies& copies,
                           const std::optional<std::vector<core::Command>>& steps) {
  widen_audience();
  core::Event onward = event_;
  core::Context& context = onward.context;
  address(context, steps);

  std::vector<core::TableChange> changes;
  for (const core::TableChange& table : event_.context.tables()) {
    const Oid oid = pg::find_relation(table.name);
    if (!pg::is_table(oid)) continue;
    if (table.join != core::Join::unchanged)
      for (const catalog::Publication* outlet : outlets_) catalog::adopt_among_relatives(*outlet, oid);
    core::TableChange entry = catalog::table_entry(oid, *publications_);
    entry.was = table.was;
    for (const catalog::Publication* outlet : outlets_)
      if (table.was && seen_by_[outlet->name].contains(table.was->text())) entry.leaving.push_back(outlet->name);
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
  mend_identities_of_partitions(changes);
  for (const auto& [oid, rows] : copies.emptied())
    if (pg::is_table(oid)) changes.push_back(subscription::entry_of_emptied(oid, rows, *publications_));
  context.set_tables(std::move(changes));
  if (auto* change = std::get_if<core::SchemaChange>(&context.body); change && !subscription::passes_view_rows_on())
    change->filled_view.reset();

  if (auto* end = std::get_if<core::RowsEnd>(&context.body)) end->checksums = checksums_for_outlets(*end);
  hide_from_outlets(onward);
  catalog::withhold_passwords(onward, *publications_);

  auto* positions = std::get_if<core::SequencePositions>(&context.body);
  if (positions == nullptr) return onward;
  for (core::Sequence& sequence : positions->sequences) {
    const auto place = catalog::place_of(pg::relation_address(pg::find_relation(sequence.name)));
    sequence.publications.clear();
    for (const catalog::Publication* outlet : outlets_)
      if (place && outlet->in_scope(*place)) sequence.publications.push_back(outlet->name);
  }
  return onward;
}

}  // namespace ddlrepl::replay
