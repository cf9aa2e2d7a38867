#include "cli/follow/window.hpp"

#include <utility>

namespace ddlrepl::cli::follow {

void Window::make_room(const core::TableChange& change, const LocalTable& table, KeptRows::Expected expected) {
  if (!has_rows(place_, table)) return;
  Relaxations meanwhile(place_.target);
  meanwhile.open(table.oid);
  meanwhile.silence_triggers(table.oid);
  if (!change.columns.empty()) kept_.emplace_back(place_, change, table, expected, kept_.size());
  empty_tables(place_.target, {table.oid});
  meanwhile.restore();
}

void Window::spare(const LocalTable& partition) {
  if (const long long rows = count_rows(place_, partition); rows > 0) spared_.emplace(partition.oid, rows);
}

void Window::await_rows(const LocalTable& table) {
  relaxations_.open(table.oid);
  relaxations_.silence_triggers(table.oid);
  relaxations_.set_aside_checks(table.oid);
}

void Window::close(bool approved) {
  for (KeptRows& rows : std::exchange(kept_, {})) rows.finish(approved);
  for (const auto& [oid, rows] : std::exchange(spared_, {}))
    if (const LocalTable partition = table_with_oid(place_, oid);
        !partition.oid.empty() && count_rows(place_, partition) > rows)
      stop({.text = "rows that the publisher sends again belong in partition " + partition.name +
                    ", which only this subscriber has",
            .hint = "Save the rows in it that are your own, and truncate it.",
            .detail = "The partition would hold the publisher's rows twice."});
  relaxations_.restore();
  passes_over_rows_ = false;
}

}  // namespace ddlrepl::cli::follow
