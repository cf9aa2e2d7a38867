#include "fence/excuses.hpp"

#include "pg/error.hpp"

namespace ddlrepl::fence {
namespace {

int depth = 0;
bool wrote_before = false;
CommandId first_unexcused_command = FirstCommandId;
bool has_open_excuse = false;

// The subtransactions in which an excused query, and each query inside it, have begun.
std::vector<SubTransactionId> queries;

// Having a transaction id is no sign of a write, but having used a command id is.
bool has_used_command() {
  CommandCounterIncrement();
  return GetCurrentCommandId(false) != first_unexcused_command;
}

}  // namespace

bool has_unexcused_write() {
  end_open_excuse();
  // An excused query that has not ended excuses nothing.
  if (!std::exchange(queries, {}).empty()) end_excuse(Ending::failed);
  return depth == 0 && has_used_command();
}

void begin_excuse() {
  if (depth == 0) wrote_before = has_used_command();
  depth++;
}

void end_excuse(Ending ending) {
  if (--depth > 0 || wrote_before) return;
  if (ending == Ending::succeeded && has_used_command()) first_unexcused_command = GetCurrentCommandId(false);
  // No command can be ended while an error is being handled, so the current one is taken as used up.
  if (ending == Ending::failed_but_excused) first_unexcused_command = GetCurrentCommandId(true) + 1;
}

void note_query_start(bool is_excused) {
  if (!is_excused && queries.empty()) return;
  if (queries.empty()) begin_excuse();
  pg::entry([] { queries.push_back(GetCurrentSubTransactionId()); });
}

void note_query_end() {
  if (queries.empty()) return;
  queries.pop_back();
  if (queries.empty()) end_excuse(Ending::succeeded);
}

void note_subtransaction_abort(SubTransactionId ending) {
  if (std::exchange(has_open_excuse, false)) end_excuse(Ending::failed_but_excused);
  const auto began_in_it = [&](SubTransactionId began) { return began >= ending; };
  if (std::erase_if(queries, began_in_it) > 0 && queries.empty()) end_excuse(Ending::failed_but_excused);
}

void begin_open_excuse() {
  if (depth > 0) return;
  begin_excuse();
  has_open_excuse = true;
}

void end_open_excuse() {
  if (std::exchange(has_open_excuse, false)) end_excuse(Ending::succeeded);
}

// Upkeep such as VACUUM goes on in the next transaction.
void forget_excuses() {
  if (std::exchange(has_open_excuse, false)) end_excuse(Ending::failed);
  if (!std::exchange(queries, {}).empty()) end_excuse(Ending::failed);
  wrote_before = false;
  first_unexcused_command = FirstCommandId;
}

}  // namespace ddlrepl::fence
