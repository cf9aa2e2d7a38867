#include "cli/switchover/pause.hpp"

#include <cstdio>
#include <future>

namespace ddlrepl::cli::switchover {
namespace {

// The first pause is given up before the server's search for deadlocks, at one second, could end a writer.
constexpr std::chrono::milliseconds kFirstPauseLimit{800};

std::string in_seconds(Duration duration) {
  char text[32];
  std::snprintf(text, sizeof text, "%.3f seconds", std::chrono::duration<double>(duration).count());
  return text;
}

// A lock that took too long, a deadlock, or a prepared transaction.
bool may_pass(const CommandFailure& failure) {
  return core::contains({"55P03", "40P01", "55006"}, failure.first().sqlstate);
}

class Pause {
 public:
  Pause(std::list<Handover>& handovers, const CommandOptions& options, Pooler& pooler, SwitchoverProgress& progress)
      : handovers_(handovers), options_(options), pooler_(pooler), progress_(progress) {}

  void run(const std::function<void()>& check_in_pause) {
    in_turn(&Handover::prove);
    const Duration timeout = std::chrono::seconds(options_.timeout);
    std::optional<Clock::time_point> last_attempt;
    for (Duration limit = std::min<Duration>(kFirstPauseLimit, timeout);; limit = std::min(limit * 2, timeout)) {
      in_turn(&Handover::approach);
      in_turn([&](Handover& handover) { handover.get_ready(limit); });
      if (!last_attempt) last_attempt = Clock::now() + timeout;
      if (attempt(check_in_pause)) return;
      if (Clock::now() > *last_attempt) throw TimedOut();
    }
  }

 private:
  using Step = std::function<void(Handover&)>;

  void in_turn(const Step& step) {
    for (Handover& handover : handovers_) about_database(handover.database(), [&] { step(handover); });
  }

  // A failure does not interrupt the others, whose connections serve the next attempt.
  void at_once(const Step& step) {
    if (handovers_.size() == 1) return in_turn(step);
    std::vector<std::future<void>> running;
    for (Handover& handover : handovers_) {
      running.push_back(
          std::async(std::launch::async, [&] { about_database(handover.database(), [&] { step(handover); }); }));
    }
    for (std::future<void>& one : running) one.get();
  }

  // Returns false if something took too long.
  bool attempt(const std::function<void()>& check_in_pause) {
    print_step("pausing writes on the old primary");
    const Clock::time_point start = Clock::now();
    const auto length = [&] {
      const Duration taken = Clock::now() - start;
      progress_.paused += taken;
      return in_seconds(taken);
    };
    try {
      prepare_commits(check_in_pause);
    } catch (const CommandFailure& failure) {
      if (!may_pass(failure)) throw;
      in_turn(&Handover::roll_back);
      // A fence that an earlier run has committed is still there, and the clients would only get its error.
      if (!progress_.may_have_fenced) pooler_.resume(Primary::from);
      if (pooler_.resume_failure()) fail({.text = std::string("the pause was given up: ") + failure.what()});
      print_step("writes go on after a pause of " + length() + " (" + failure.what() + "); trying again");
      in_turn(&Handover::end_pause);
      return false;
    }

    check_interrupt();
    const CleaningUp uninterrupted;
    commit();
    at_once(&Handover::start_slots);
    pooler_.resume(Primary::to);
    const std::string taken = length();
    in_turn(&Handover::report);
    print_step("the old primary is fenced");
    print_step("the new primary takes writes; they were paused for " + taken);
    in_turn(&Handover::end_pause);
    return true;
  }

  void prepare_commits(const std::function<void()>& check_in_pause) {
    progress_.note("running the command of --pause");
    if (!pooler_.pause()) try_again_later("the command of --pause has asked for that");
    progress_.note("pausing writes on the old primary");
    const Deadline deadline(options_.timeout);
    at_once(&Handover::raise_fence);
    at_once(&Handover::receive_the_rest);
    check_in_pause();
    // Once a database has moved, the new primary's roles are the ones that count.
    if (options_.all_databases && !progress_.past_return) {
      at_once(&Handover::compare_roles);
      in_turn(&Handover::carry_roles);
    }
    at_once(&Handover::open_new_primary);
  }

  // Every fence has committed before any new primary does.
  void commit() {
    progress_.may_have_fenced = true;
    in_turn(&Handover::commit_fence);
    in_turn(&Handover::await_commit);
    progress_.may_have_opened = true;
    in_turn(&Handover::commit_new_primary);
    in_turn(&Handover::await_commit);
    progress_.past_return = true;
  }

  std::list<Handover>& handovers_;
  const CommandOptions& options_;
  Pooler& pooler_;
  SwitchoverProgress& progress_;
};

}  // namespace

void hand_over(std::list<Handover>& handovers, const CommandOptions& options, Pooler& pooler,
               SwitchoverProgress& progress, const std::function<void()>& check_in_pause) {
  progress.may_undo = true;
  Pause(handovers, options, pooler, progress).run(check_in_pause);
}

}  // namespace ddlrepl::cli::switchover
