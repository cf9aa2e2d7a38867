#include "capture/column_changes.hpp"

#include "capture/table_changes.hpp"
#include "catalog/bare_columns.hpp"
#include "catalog/definition.hpp"
#include "catalog/listings.hpp"
#include "catalog/outbox.hpp"
#include "pg/locks.hpp"

namespace ddlrepl::capture {
namespace {

bool has(const std::vector<ObjectAddress>& objects, const ObjectAddress& wanted) {
  return std::ranges::any_of(objects, [&](const ObjectAddress& one) {
    return one.classId == wanted.classId && one.objectId == wanted.objectId && one.objectSubId == wanted.objectSubId;
  });
}

core::Strings without(core::Strings names, const core::Strings& others) {
  std::erase_if(names, [&](const std::string& name) { return core::contains(others, name); });
  return names;
}

void send_update(const catalog::Publication& publication, const char* text, const core::Strings& steps,
                 TableChanges* tables = nullptr) {
  core::TableUpdate update{.steps = catalog::qualified_steps(steps)};
  if (tables != nullptr) update.tables = tables->take();
  if (update.steps.empty() && update.tables.empty()) return;
  core::Event event = catalog::start_bookkeeping(text, std::move(update));
  event.context.publications = {publication.name};
  catalog::send(event, *catalog::publications());
  if (tables != nullptr) tables->send_rows(event);
}

bool is_in_scope(const catalog::Publication& publication, Oid table) {
  return pg::is_table(table) && publication.in_own_scope({PG(get_rel_namespace(table)), table});
}

bool stores_sent_rows(const catalog::Publication& publication, Oid table) {
  return PG(get_rel_relkind(table)) == RELKIND_RELATION && publication.covers(table);
}

}  // namespace

void ColumnChanges::remember(const catalog::Publication& publication, Oid table) {
  if (publication.is_partial() && is_in_scope(publication, table) && seen_.emplace(publication.oid, table).second)
    before_[publication.oid].push_back({table, publication.covers(table), catalog::unsent_columns(publication, table),
                                        rows::KeptFilter(publication, table),
                                        catalog::withheld_of(publication, table)});
}

// Without deletes, subscribers are meant to have other rows than the publication shows.
bool ColumnChanges::has_other_rows(const catalog::Publication& publication, const Before& before) {
  return before.was_covered && publication.deletes && stores_sent_rows(publication, before.table) &&
         before.row_filter != rows::KeptFilter(publication, before.table);
}

// The columns are cleared by a later event, because a node in a cascade passes on the updates before the event.
void ColumnChanges::take_away(const catalog::Publication& publication, const std::vector<Before>& tables) {
  const auto publications = catalog::publications();
  TableChanges cleared(*publications);
  core::Strings steps;
  for (const Before& before : tables) {
    for (const ObjectAddress& object : catalog::withheld_of(publication, before.table))
      if (!has(before.withheld, object)) core::add_all(steps, catalog::removal_of(object));
    if (stores_sent_rows(publication, before.table))
      cleared.entry(before.table).cleared_columns =
          without(catalog::unsent_columns(publication, before.table), before.unsent);
  }
  send_update(publication, "constraints of columns that are no longer sent", steps);
  send_update(publication, "values that are no longer sent", {}, &cleared);
}

// A table that was not covered is copied anew in any case.
void ColumnChanges::give_back(const catalog::Publication& publication, const std::vector<Before>& tables) {
  const auto publications = catalog::publications();
  TableChanges resent(*publications);
  core::Strings steps;
  for (const Before& before : tables) {
    const core::Strings shown = without(before.unsent, catalog::unsent_columns(publication, before.table));
    if (!shown.empty() && before.was_covered && publication.covers(before.table))
      resent.resend(before.table, rows::Need{rows::Sameness::different, "more of its columns are published", shown});
    if (has_other_rows(publication, before)) {
      resent.entry(before.table).covered_by = {publication.name};
      resent.entry(before.table).rows_left = before.row_filter.count_passing_rows(before.table);
      resent.resend(before.table, "it has another row filter");
    }
    const auto is_back = [&](const ObjectAddress& object) {
      return has(before.withheld, object) && !catalog::is_withheld(publication, object);
    };
    // A foreign key may belong to another table.
    std::vector<Oid> owners{before.table};
    for (const ObjectAddress& object : before.withheld)
      if (const auto place = catalog::place_of(object); place && is_back(object) && place->table != owners.back())
        owners.push_back(place->table);
    if (std::ranges::any_of(before.withheld, is_back))
      for (Oid owner : owners) core::add_all(steps, catalog::define_additions(owner, is_back));
  }
  send_update(publication, "values that are sent from now on", {}, &resent);
  send_update(publication, "constraints of columns that are sent from now on", steps);
}

void ColumnChanges::send() const {
  const auto publications = catalog::publications();
  for (const catalog::Publication& publication : *publications) {
    const auto found = before_.find(publication.oid);
    if (found == before_.end()) continue;
    std::vector<Before> tables = found->second;
    std::erase_if(tables, [&](const Before& before) { return !is_in_scope(publication, before.table); });
    // No transaction may commit later that has written rows with the old columns or the old filter.
    pg::acquire_together([&] {
      std::vector<pg::Lock> locks;
      for (const Before& before : tables)
        if (has_other_rows(publication, before) ||
            (before.was_covered && before.unsent != catalog::unsent_columns(publication, before.table)))
          locks.push_back(pg::relation_lock(before.table, ShareRowExclusiveLock));
      return locks;
    });
    take_away(publication, tables);
    give_back(publication, tables);
  }
}

}  // namespace ddlrepl::capture
