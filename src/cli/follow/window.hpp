// The time between an event that announces rows, and the event that closes them.
#pragma once

#include "cli/follow/kept_rows.hpp"
#include "cli/follow/relaxations.hpp"

namespace ddlrepl::cli::follow {

class Window {
 public:
  explicit Window(Workplace& place) : place_(place), relaxations_(place.target) {}

  // Before the statement: empties a table that holds rows itself.
  void make_room(const core::TableChange& change, const LocalTable& table, KeptRows::Expected expected);
  // A partition that only this subscriber has keeps its rows, and must not be given the publisher's a second time.
  void spare(const LocalTable& partition);

  // After the statement: switches off triggers, and checks that the publisher's rows need not pass.
  void await_rows(const LocalTable& table);

  // The subscriber has kept its rows and computed the new values itself, so it has no use for those that are sent.
  void pass_over_rows() { passes_over_rows_ = true; }
  bool passes_over_rows() const { return passes_over_rows_; }

  // Unless `approved`, it stops if the rows have cost this subscriber its own.
  void close(bool approved);

 private:
  Workplace& place_;
  Relaxations relaxations_;
  std::vector<KeptRows> kept_;
  std::map<std::string, long long> spared_;  // how many rows they had, by their OIDs
  bool passes_over_rows_ = false;
};

}  // namespace ddlrepl::cli::follow
