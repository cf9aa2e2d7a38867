// Runs an event's SQL as its author did.
#pragma once

#include "cli/follow/statement.hpp"
#include "core/replay_plan.hpp"

namespace ddlrepl::cli::follow {

class Execution {
 public:
  // `sent` is the event as it came, and `event` the same with this subscriber's names.
  Execution(Workplace& place, StatementSettings& settings, const core::Event& sent, const core::Event& event)
      : place_(place), settings_(settings), sent_(sent), event_(event) {}

  // With `is_approved`, what is in the way of a DROP goes too.
  void run(const std::vector<core::Command>& commands, core::Trust trust, bool is_approved = false);

  // Creates the schemas that enter the scope.
  void create_schemas();

  // Stops if a schema or a table that the statement needs is missing, which IF EXISTS or the search path would hide.
  void require_objects();

 private:
  void run_statement(const SqlWords& written, core::Language language, core::Trust trust, bool is_approved);
  std::string author_for(const SqlWords& words);
  Strings lend_privileges(const std::string& author, const SqlWords& words);
  void run_edited(const Statement& statement, const std::string& author);

  Workplace& place_;
  StatementSettings& settings_;
  const core::Event& sent_;
  const core::Event& event_;
};

}  // namespace ddlrepl::cli::follow
