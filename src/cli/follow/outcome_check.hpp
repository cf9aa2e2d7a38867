// Compares what a statement has done here with what it did on the publisher.
#pragma once

#include "cli/follow/dropped_objects.hpp"
#include "cli/follow/objects.hpp"
#include "cli/follow/workplace.hpp"

namespace ddlrepl::cli::follow {

class OutcomeCheck {
 public:
  // Make it just before the statement runs. The event has this subscriber's names.
  OutcomeCheck(Workplace& place, const core::Event& event);

  // Gives the names that the server has chosen the publisher's spelling.
  void respell_names();

  // Stops at a difference.
  void compare();

  // After `compare`, these have OIDs.
  const Strings& functions() const { return functions_; }                  // new or changed
  const Strings& generating_tables() const { return generating_tables_; }  // with a new or changed generated column

 private:
  void rename(const LocalObject& actual, const core::Object& wanted);

  Workplace& place_;
  const core::Event& event_;
  const SqlWords words_;
  std::optional<DroppedObjects> dropped_;
  NewObjects new_objects_;
  std::vector<LocalObject> created_;
  Strings functions_;
  Strings generating_tables_;
};

}  // namespace ddlrepl::cli::follow
