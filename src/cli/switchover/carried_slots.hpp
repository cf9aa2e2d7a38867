// --carry-slots: the old primary's other logical slots go on at the new one.
//
// A slot of the old primary ends with its last write, and the one of the same name on the new primary begins with that
// one's first. Making a slot waits for running transactions, so one is made before the pause, as a pattern. Once the
// new primary has opened, the pattern is advanced to that moment and copied for each consumer, which waits for nothing.
#pragma once

#include "cli/switchover/journal.hpp"
#include "cli/switchover/nodes.hpp"

namespace ddlrepl::cli::switchover {

std::string pattern_slot_name(Connection& old_primary);

// Makes the pattern anew, and a temporary copy for each consumer. That keeps its name and its place free, and shows
// that the server has its plugin.
void reserve_slots(SwitchoverNodes& nodes, const std::vector<check::Consumer>& consumers);
void release_slots(SwitchoverNodes& nodes);

// Waits until the consumers have confirmed the database's WAL up to `position`. Returns one that has not in time.
std::optional<check::Consumer> wait_for_consumers(Connection& database, const std::vector<check::Consumer>& consumers,
                                                  const std::string& position, int seconds);

// After the point of no return. Each can be repeated.
void start_carried_slots(SwitchoverNodes& nodes, const SwitchoverJournal& journal);
void end_old_slots(SwitchoverNodes& nodes, const SwitchoverJournal& journal, int timeout);

// What the DBA has to know to move one consumer.
struct ConsumerMove {
  std::string slot;
  std::string plugin;
  bool is_ready = false;  // It has read all that the old primary had for it.
  std::string last_position;
  Strings statements{};  // for a subscriber
};

std::vector<ConsumerMove> plan_consumer_moves(SwitchoverNodes& nodes, const SwitchoverJournal& journal);
void print_consumer_move(const ConsumerMove& move);

}  // namespace ddlrepl::cli::switchover
