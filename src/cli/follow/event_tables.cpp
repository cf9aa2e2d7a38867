#include "cli/follow/event_tables.hpp"

#include <algorithm>

#include "cli/follow/table_upkeep.hpp"
#include "core/dropped_tables.hpp"
#include "core/replaced_rows.hpp"

namespace ddlrepl::cli::follow {

EventTables::EventTables(Workplace& place, Window& window, const core::Event& event)
    : place_(place), window_(window), context_(event.context) {}

bool EventTables::concerns_me(const Change& change) const {
  return core::overlap(change.covered_by, place_.follower.publications);
}

bool EventTables::is_entering(const Change& change) const {
  return concerns_me(change) && std::ranges::all_of(place_.follower.publications, [&](const std::string& name) {
           return core::contains(change.entering, name) || !core::contains(change.covered_by, name);
         });
}

bool EventTables::gets_rows(const Change& change) const {
  return change.resent && concerns_me(change) && !computes_values_;
}

std::optional<LocalTable> EventTables::find_before(const Change& change) const {
  const std::optional<LocalTable> table = find_table(place_, change.name);
  return table || !change.was ? table : find_table(place_, *change.was);
}

bool EventTables::moves_absent_table() const {
  return std::ranges::any_of(context_.tables(), [&](const Change& change) {
    return change.was && is_entering(change) && !find_before(change);
  });
}

// An event that lists any partitions of a table lists all that the publisher has, each with an entry of its own. The
// others are this subscriber's, unless the table is partitioned in another way here.
std::vector<LocalTable> EventTables::publishers_part(const LocalTable& table) const {
  std::vector<LocalTable> members = storing_tables(place_, table);
  if (!table.is_partitioned) return members;
  const auto is_listed = [&](const LocalTable& member) { return listed_.contains(member.oid); };
  if (!lacks_listed_ && std::ranges::any_of(members, is_listed)) return {};
  std::erase_if(members, [&](const LocalTable& member) { return is_listed(member) || member.has_left(); });
  return members;
}

void EventTables::require_no_strange_rows(const Change& change, const LocalTable& table) const {
  for (const LocalTable& member : publishers_part(table)) {
    if (is_entering(change) && member.rows == Rows::own && has_rows(place_, member))
      stop({.text = "table " + table.name + " is entering the publication, and already has rows here",
            .hint = "Truncate it or drop it."});
    // Rows that follow the event can be compared with the old ones, but those of a copy cannot.
    if (!is_approved_ && listed_.contains(table.oid) && member.has_left() && change.columns.empty() &&
        may_have_own_rows(place_, member))
      refuse_loss_of_rows(member,
                          "The table is to be copied again, and not all its rows are known to be the publisher's.");
  }
}

void EventTables::make_room(const Change& change, const LocalTable& table) {
  using Expected = KeptRows::Expected;
  const bool after_script = context_.as<core::ScriptEnd>() != nullptr;
  for (const LocalTable& member : publishers_part(table)) {
    if (!emptied_.insert(member.oid).second) continue;
    // The end of a script that has just filled a new table is there to replace rows too.
    const bool may_replace =
        core::replaces_rows_unasked(context_, change, [&] { return count_rows(place_, member); }) ||
        (after_script && table.rows == Rows::own) ||
        (member.has_left() ? !may_have_own_rows(place_, member) : is_entering(change));
    // A script or a translation does not say which values it has changed.
    const bool only_counts = after_script || context_.translation;
    window_.make_room(change, member,
                      may_replace   ? Expected::nothing
                      : only_counts ? Expected::as_many
                                    : Expected::the_same);
  }
}

void EventTables::before_statement(bool approved) {
  is_approved_ = approved;
  if (context_.as<core::SchemaChange>() != nullptr) empty_stale_unlogged_tables(place_);
  for (const Change& change : context_.tables()) {
    const std::optional<LocalTable> table = find_before(change);
    const bool is_listed = concerns_me(change) && (change.resent || change.join != core::Join::unchanged);
    lacks_listed_ |= is_listed && !table && !is_entering(change);
    if (!table) continue;
    before_.emplace(&change, *table);
    if (is_listed) listed_.insert(table->oid);
    if (change.identity_released) release_identity_index(place_, *table);
    computes_values_ |= change.may_compute && concerns_me(change) && count_rows(place_, *table) > change.row_count;
  }
  for (const auto& [change, table] : before_) {
    require_no_strange_rows(*change, table);
    if (gets_rows(*change)) make_room(*change, table);
  }
  for (const auto& [change, table] : before_)
    if (gets_rows(*change))
      for (const LocalTable& member : storing_tables(place_, table))
        if (emptied_.insert(member.oid).second) window_.spare(member);
}

std::vector<core::Command> EventTables::definitions() const {
  std::vector<core::Command> steps;
  std::vector<core::Command> ties;
  for (const Change& change : context_.tables()) {
    if (!is_entering(change) || before_.contains(&change)) continue;
    for (const std::string& sql : change.definition) steps.push_back({sql, core::Language::qualified});
    for (const std::string& sql : change.ties) ties.push_back({sql, core::Language::qualified});
  }
  steps.insert(steps.end(), ties.begin(), ties.end());
  return steps;
}

// The rows of a partition that come under its root's name can replace the old ones only in a partition of its name.
void EventTables::require_resent_tables() const {
  const auto is_named_by_rows = [&](const Change& change) {
    return change.resent && core::overlap(change.published_by, place_.follower.publications);
  };
  if (std::ranges::any_of(context_.tables(), is_named_by_rows)) return;
  for (const Change& change : context_.tables())
    if (gets_rows(change) && !find_table(place_, change.name))
      stop({.text = "cannot replace the rows of partition " + in_quotes(change.name.text()) +
                    ", which does not exist on this subscriber",
            .hint = "Delete the rows that belong to its bounds yourself, and then skip the event."});
}

// Call this when all tables have joined or left, since only then is it known which foreign keys count.
void EventTables::look_at_definitions(const Creator& create) const {
  for (const auto& [change, before] : before_) {
    const std::optional<LocalTable> table =
        change->definition.empty() ? std::nullopt : find_table(place_, change->name);
    if (!table) continue;
    if (is_entering(*change) && before.rows != Rows::publishers)
      require_publishers_definition(place_, *change, *table, create, before.has_left(), is_approved_);
    else if (table->has_left() && !before.has_left())
      note_own_parts(place_, *change, *table, create);
  }
}

// IF NOT EXISTS has found a table here, such as one whose DROP was skipped, and the publisher's is new and empty.
void EventTables::require_no_old_rows(const Change& change, const LocalTable& table) const {
  const auto is_this_one = [&](const core::Object& object) {
    return object.action == core::Action::created && object.type == "table" &&
           core::QualifiedName{object.schema, object.table} == change.name;
  };
  if (!is_approved_ && before_.contains(&change) && concerns_me(change) &&
      context_.as<core::SchemaChange>() != nullptr && std::ranges::any_of(context_.objects(), is_this_one) &&
      has_rows(place_, table))
    stop({.text = "table " + table.name + " is new on the publisher, and already has rows here",
          .hint = "Rename, truncate or drop it here, or keep its rows with ddlrepl.approve."});
}

// Rows that come under a root's name cannot be told apart by partition, so the whole of such a root waits.
void EventTables::await_copy(const LocalTable& table) {
  for (const std::string& oid : place_.target.column(kPartitions, {table.oid}))
    if (const LocalTable member = table_with_oid(place_, oid); oid == table.oid || !member.has_left())
      set_rows(place_, member, Rows::uncopied);
}

void EventTables::join(const Change& change, const LocalTable& table) {
  const Rows before = before_.contains(&change) ? before_.at(&change).rows : Rows::own;
  const bool had_left = before == Rows::stale || before == Rows::mixed;
  if (!concerns_me(change)) {
    if (before == Rows::own || had_left) return;
    const bool has_more = !change.rows_left || count_rows(place_, table) > *change.rows_left;
    return set_rows(place_, table, has_more ? Rows::mixed : Rows::stale);
  }
  const std::string top = place_.target.value(
      "SELECT relation::oid FROM pg_partition_ancestors($1::oid) WITH ORDINALITY JOIN ddlrepl.followed_tables ON "
      "relation = "
      "relid WHERE relid <> $1::oid AND state IN ('following', 'uncopied') ORDER BY ordinality DESC LIMIT 1",
      {table.oid});
  const LocalTable root = top.empty() ? table : table_with_oid(place_, top);
  const bool needs_copy = !change.resent && (had_left || before == Rows::uncopied ||
                                             (change.join == core::Join::copy && is_entering(change)));
  if (needs_copy && !top.empty() && root.rows == Rows::publishers &&
      !core::overlap(change.published_by, place_.follower.publications)) {
    if (!is_approved_ && has_rows(place_, root))
      stop({.text = "table " + root.name + " has to be emptied and copied again",
            .hint = "Save any rows in it that only this subscriber has, and then call ddlrepl.approve.",
            .detail = "The rows of " + table.name + " come under its name from now on, and have not been copied yet."});
    await_copy(root);
  }
  needs_copy || (!top.empty() && root.rows == Rows::uncopied) ? await_copy(table)
                                                              : set_rows(place_, table, Rows::publishers);
}

// A table that has outlasted the publisher's DROP is this subscriber's own from now on.
void EventTables::forget_dropped_tables() {
  for (const core::QualifiedName& name : core::dropped_tables(context_))
    if (const std::optional<LocalTable> kept = find_table(place_, name))
      for (const std::string& oid : place_.target.column(kPartitions, {kept->oid}))
        set_rows(place_, table_with_oid(place_, oid), Rows::own);
}

void EventTables::after_statement(const Creator& create) {
  forget_dropped_tables();
  if (create) require_resent_tables();
  std::vector<LocalTable> resent;
  for (const Change& change : context_.tables()) {
    const std::optional<LocalTable> table = find_table(place_, change.name);
    if (!table) continue;
    if (create) require_no_old_rows(change, *table);
    if (change.join != core::Join::unchanged || gets_rows(change)) join(change, *table);
    apply_identity(place_, *table, change);
    if (concerns_me(change)) clear_columns(place_, *table, change.cleared_columns);
    if (gets_rows(change)) resent.push_back(*table);
  }
  if (create) look_at_definitions(create);
  for (const LocalTable& table : resent) window_.await_rows(table);
  if (computes_values_) window_.pass_over_rows();
}

}  // namespace ddlrepl::cli::follow
