// What has become of events on this node, and what the DBA has decided for them.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

// In the list of parts of an event that have run: the whole statement. Its parts count from 1.
constexpr int kWhole = 0;

struct Decision {
  std::optional<std::string> sql;  // none: skip
  std::string by;
  TimestampTz at;
};

struct History {
  core::Strings subscriptions;  // that have brought the event before
  std::set<int> parts;
  bool other_time = false;  // its origin and id belonged to another event
};

// Waits for any other subscription that has replayed the event and not committed yet.
History history_of(const core::Event& event);

std::optional<Decision> decision_for(const core::Event& event);

void log_event(const core::Event& event, const char* outcome, const std::vector<int>& parts, TimestampTz began,
               const std::optional<Decision>& decision);

}  // namespace ddlrepl::replay
