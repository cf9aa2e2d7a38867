// What an event says about tables: which join the subscription, leave it, or get all their rows again.
#pragma once

#include "replay/copies.hpp"

namespace ddlrepl::replay {

class Tables {
 public:
  // `also_delivered_by`: the other subscriptions that have brought this event.
  Tables(const core::Context& context, Copies& copies, core::Strings also_delivered_by);

  // Statements that create the entering tables that are not here.
  std::vector<core::Command> definitions();

  // The statement moves a table that was not here, and has now been created where it would end up.
  bool statement_is_moot() const { return moot_; }

  void before_statement();
  void after_statement(bool ran);

  bool concerns_me(const core::TableChange& table) const;
  bool is_entering(const core::TableChange& table) const;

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
  bool moot_ = false;
};

}  // namespace ddlrepl::replay
