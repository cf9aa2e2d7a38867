// Runs the SQL that creates a schema, under the subscriber's names and without a superuser.
#pragma once

#include "cli/follow/objects.hpp"
#include "cli/follow/workplace.hpp"

namespace ddlrepl::cli::follow {

// It commits every few statements, since one transaction could not hold the locks on thousands of tables. What it has
// created goes into ddlrepl.copied_objects with the same commit.
class ScriptRunner {
 public:
  explicit ScriptRunner(Workplace& place) : place_(place) {}

  // The script is pg_restore's, or that of a translation.
  void run(const std::string& script);

 private:
  void run_statement(const SqlWords& words);
  void commit();

  Workplace& place_;
  std::optional<NewObjects> new_objects_;  // It is set while a transaction is open.
  int statements_ = 0;                     // in that transaction
  bool has_other_role_ = false;
};

// The statements of a script of pg_restore's that are to run, with the subscriber's names.
Strings statements_of(const std::string& script, const Renamer& names);

// Drops what an earlier first copy has created before it was cut short.
void drop_copied_objects(Workplace& place);

}  // namespace ddlrepl::cli::follow
