// Does what one event says about tables: they join the follower, leave it, or get their rows again.
#pragma once

#include "cli/follow/missed_ddl.hpp"
#include "cli/follow/window.hpp"

namespace ddlrepl::cli::follow {

class EventTables {
 public:
  // The event has this subscriber's names.
  EventTables(Workplace& place, Window& window, const core::Event& event);

  // Whether the statement moves a table that is not here, which is created where it ends up instead.
  bool moves_absent_table() const;

  void before_statement(bool approved);

  // The SQL that creates the tables that enter the scope, and are not here.
  std::vector<core::Command> definitions() const;

  // `create` runs such SQL. It is empty unless the event has run as it was sent.
  void after_statement(const Creator& create);

 private:
  using Change = core::TableChange;

  bool concerns_me(const Change& change) const;
  bool is_entering(const Change& change) const;
  bool gets_rows(const Change& change) const;
  std::optional<LocalTable> find_before(const Change& change) const;
  std::vector<LocalTable> publishers_part(const LocalTable& table) const;

  void require_no_strange_rows(const Change& change, const LocalTable& table) const;
  void make_room(const Change& change, const LocalTable& table);
  void require_resent_tables() const;
  void look_at_definitions(const Creator& create) const;
  void require_no_old_rows(const Change& change, const LocalTable& table) const;
  void join(const Change& change, const LocalTable& table);
  void await_copy(const LocalTable& table);
  void forget_dropped_tables();

  Workplace& place_;
  Window& window_;
  const core::Context& context_;
  std::map<const Change*, LocalTable> before_;
  std::set<std::string> listed_;  // the OIDs of the tables that join, or get rows
  std::set<std::string> emptied_;
  bool lacks_listed_ = false;
  bool is_approved_ = false;
  bool computes_values_ = false;
};

}  // namespace ddlrepl::cli::follow
