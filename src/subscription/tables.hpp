// What an event says about tables: which join the subscription, leave it, or get all their rows again.
#pragma once

#include "subscription/copies.hpp"
#include "subscription/whose_rows.hpp"

namespace ddlrepl::subscription {

class Tables {
 public:
  // `also_delivered_by`: the other subscriptions that have brought this event.
  Tables(const core::Context& context, Copies& copies, core::Strings also_delivered_by);

  // Statements that create the entering tables that are not here.
  std::vector<core::Command> definitions();

  // Whether the statement moves a table that is not here, which is then created where it would end up.
  bool moves_absent_table() const;

  void before_statement(bool approved);  // If the DBA has approved the event, rows of this node's own may be lost.
  void after_statement(bool check_definitions);

  bool concerns_me(const core::TableChange& table) const;
  bool is_entering(const core::TableChange& table) const;
  bool gets_rows(const core::TableChange& table) const;  // The rows that follow the event replace those here.

 private:
  void check_overlap(const core::TableChange& table, Oid oid) const;
  void require_no_strange_rows(const core::TableChange& table, Oid oid) const;
  void require_no_old_rows(const core::TableChange& table, Oid oid) const;
  void require_no_more_rows(const core::TableChange& table, Oid oid) const;
  void require_resent_tables() const;

  Rows whose(Oid table) const;  // It knows of the copies that have been interrupted.
  Rows whose_before(const core::TableChange& table) const;
  std::vector<Oid> publishers_part(Oid table) const;
  void make_room(const core::TableChange& table, Oid oid, std::set<Oid>& emptied) const;

  void join(const core::TableChange& table, Oid oid);
  void leave(const core::TableChange& table, Oid oid) const;
  void join_through_root(const core::TableChange& table, Oid oid);
  void let_go_of_kept_tables();

  const core::Context& context_;
  Copies& copies_;
  core::Strings also_delivered_by_;
  core::Strings publications_;
  std::set<const core::TableChange*> created_;
  std::map<const core::TableChange*, Rows> before_;  // of the tables that were here before the statement
  std::set<Oid> listed_;                             // The event replaces their rows, or changes how those come.
  bool lacks_listed_ = false;                        // One such table is neither here nor about to be created.
  bool computes_values_ = false;
  bool approved_ = false;
};

}  // namespace ddlrepl::subscription
