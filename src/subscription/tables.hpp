// What an event says about tables: which join the subscription, leave it, or get all their rows again.
#pragma once

#include "subscription/copies.hpp"

namespace ddlrepl::subscription {

class Tables {
 public:
  // `also_delivered_by`: the other subscriptions that have brought this event.
  Tables(const core::Context& context, Copies& copies, core::Strings also_delivered_by);

  // Statements that create the entering tables that are not here.
  std::vector<core::Command> definitions();

  // Whether the statement moves a table that is not here, which is then created where it would end up.
  bool moves_absent_table() const;

  void before_statement();
  void after_statement(bool check_definitions);

  bool concerns_me(const core::TableChange& table) const;
  bool is_entering(const core::TableChange& table) const;
  bool gets_rows(const core::TableChange& table) const;  // The rows that follow the event replace those here.

 private:
  void check_definition(const core::TableChange& table, Oid oid) const;
  void check_overlap(const core::TableChange& table, Oid oid) const;
  void require_no_strange_rows(const core::TableChange& table, Oid oid) const;
  void join(const core::TableChange& table, Oid oid);

  const core::Context& context_;
  Copies& copies_;
  core::Strings also_delivered_by_;
  core::Strings publications_;
  std::set<const core::TableChange*> created_;
  bool computes_values_ = false;
};

}  // namespace ddlrepl::subscription
