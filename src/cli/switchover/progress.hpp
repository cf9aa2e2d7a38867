// How far a run has come. It outlives the run's connections, so that a failure can be explained and undone.
#pragma once

#include <mutex>

#include "cli/switchover/carried_slots.hpp"

namespace ddlrepl::cli::switchover {

// One of the databases that a run moves.
struct DatabaseMove {
  explicit DatabaseMove(CommandOptions chosen)
      : options(std::move(chosen)),
        old_endpoint(Endpoint("publisher", options.from, !options.no_password).with_lock_timeout(options.timeout)),
        new_endpoint(Endpoint("subscriber", options.to, !options.no_password,
                              options.all_databases ? MissingDatabase::allowed : MissingDatabase::refused)
                         .with_lock_timeout(options.timeout)) {}

  const CommandOptions options;
  const Endpoint old_endpoint;
  const Endpoint new_endpoint;
  std::string created_publication;
  std::optional<SwitchoverJournal> journal;
  std::vector<ConsumerMove> consumers;
  bool has_moved = false;  // Its new primary has been opened, by this run or an earlier one.
};

class SwitchoverProgress {
 public:
  bool knows_primary = false;  // --to has been seen to follow --from.
  bool may_undo = false;       // The checks have passed, or an earlier run has left something to undo.
  bool may_have_fenced = false;
  bool may_have_opened = false;
  bool past_return = false;  // With --all-databases, that is so as soon as one has moved.
  Clock::duration paused{};  // the sum of all attempts

  // From any thread.
  void note(const std::string& activity, const std::string& database = "") {
    const std::lock_guard lock(mutex_);
    activity_ = database.empty() ? activity : activity + ", in database " + in_quotes(database);
  }
  const std::string& activity() const { return activity_; }

 private:
  std::mutex mutex_;
  std::string activity_ = "connecting";
};

}  // namespace ddlrepl::cli::switchover
