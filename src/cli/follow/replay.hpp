// Takes the events that arrive through the planner, as its second target.
#pragma once

#include "cli/follow/bridge.hpp"
#include "cli/follow/runner.hpp"

namespace ddlrepl::cli::follow {

class Replay {
 public:
  Replay(Workplace& place, RowWriter& writer) : bench_(place, writer) {}

  void take(const BridgeRow& row);

  // Before the commit of a transaction that has had events.
  void end_transaction();

  // After a failure: the event that has caused it, if one has.
  const std::optional<EventName>& failed_event() const { return current_; }

 private:
  Workbench bench_;
  std::optional<EventName> current_;
};

// Adds to the problem what the DBA can do about the event.
Problem explain(Problem problem, const EventName& event);

}  // namespace ddlrepl::cli::follow
