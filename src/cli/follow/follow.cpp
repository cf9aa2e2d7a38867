#include "cli/follow/follow.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "cli/follow/applier.hpp"
#include "cli/follow/checks.hpp"
#include "cli/follow/first_copy.hpp"
#include "cli/follow/seat.hpp"
#include "cli/follow/slot_check.hpp"

namespace ddlrepl::cli::follow {
namespace {

using namespace std::chrono_literals;

constexpr auto kShortestRest = 100ms;
constexpr auto kLongestRest = 5000ms;

void say(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
}

// A server has gone away, is shutting down or has no room, or another session is in the way for the moment.
bool is_about_connection(const Problem& problem) {
  const std::string& code = problem.sqlstate;
  if (code.empty())
    return problem.text.find("publisher: ") != std::string::npos ||
           problem.text.find("subscriber: ") != std::string::npos;
  return code.starts_with("08") || code.starts_with("57") || code == "53300" || code == "55006";
}

// The hosts of a connection string are tried anew each time, since another may have become the primary.
class Server {
 public:
  Server(const char* side, const std::string& dsn, bool may_prompt) : side_(side), endpoint_(side, dsn, may_prompt) {
    ConnectionKeywords keywords = endpoint_.keywords_for_any_host();
    keywords.insert({{"connect_timeout", "10"},
                     {"keepalives_idle", "30"},
                     {"keepalives_interval", "10"},
                     {"keepalives_count", "3"}});
    dsn_ = connection_string(keywords);
  }

  const Endpoint& endpoint() const { return endpoint_; }
  const Endpoint& reach() { return endpoint_ = Endpoint(side_, dsn_, false); }

 private:
  const char* side_;
  Endpoint endpoint_;
  std::string dsn_;
};

class Following {
 public:
  explicit Following(const CommandOptions& options)
      : options_(options),
        publisher_("publisher", options.from, !options.no_password),
        subscriber_("subscriber", options.to, !options.no_password) {}

  void run() {
    catch_signals();
    Findings findings;
    check_before_following(findings, options_, publisher_.endpoint(), subscriber_.endpoint());
    findings.enforce();
    seat_.emplace(publisher_.endpoint(), subscriber_.endpoint(), options_);
    while (!attempt()) {
      for (const Clock::time_point end = Clock::now() + rest_; Clock::now() < end;) sleep_for(kShortestRest);
      rest_ = std::clamp(rest_ * 3 / 2, kShortestRest, kLongestRest);
    }
    say("a switchover has made the subscriber the primary, so there is nothing more to follow");
  }

 private:
  // Returns whether the follower has finished.
  bool attempt() {
    try {
      const Follower stored = seat_->renew(subscriber_.reach());
      if (stored.phase == "finished") return true;
      const Endpoint& publisher = publisher_.reach();
      const Endpoint subscriber = for_follower(subscriber_.endpoint(), stored);
      Session target(subscriber.connect());
      Follower follower = seat_->admit(target.direct());
      if (follower.phase == "copying") {
        say(make_first_copy(follower, publisher, subscriber, target, options_));
        rest_ = 0ms;
      } else {
        stream(follower, publisher, target);
      }
    } catch (const Refused&) {
      throw;
    } catch (const CommandFailure& failure) {
      const bool passes = is_about_connection(failure.first());
      report(passes ? "down" : "blocked", failure.first(), 0, std::nullopt, !passes);
      if (!passes) throw;
    }
    return false;
  }

  bool has_finished() { return seat_->renew(subscriber_.endpoint()).phase == "finished"; }

  void stream(Follower& follower, const Endpoint& publisher, Session& target) {
    Connection source = publisher.connect();
    // A failover may have left the old primary's name with a standby.
    if (source.holds("pg_is_in_recovery()")) fail({.text = "publisher: the server is a standby"});
    if (const std::optional<Problem> gap = find_gap(source, target.direct(), follower)) {
      if (has_finished()) return;
      seat_->record("gap", *gap, 0, std::nullopt);
      throw Refused({*gap});
    }
    Applier applier(follower, publisher, source, target, careful_until_, options_.lock_timeout);
    try {
      Stream changes(
          publisher.connect(
              {{"replication", "database"}, {"application_name", follower.name}, {"tcp_user_timeout", "60000"}}),
          follower.slot, follower.publications, follower.position);
      applier.run(changes, [&](Lsn position) { note_progress(follower, position); });
    } catch (const CommandFailure& failure) {
      // The transaction's locks go first, since the follower's row may be among them.
      { const Session closed = std::move(target); }
      if (is_about_connection(failure.first())) throw;
      if (!has_finished()) explain_failure(failure.first(), applier);
    }
  }

  void note_progress(const Follower& follower, Lsn position) {
    if (position <= failed_at_) return;
    if (!is_streaming_) say("follower " + in_quotes(follower.name) + " is streaming");
    is_streaming_ = true;
    last_report_.clear();
    rest_ = kShortestRest;
  }

  void explain_failure(Problem problem, const Applier& applier) {
    const std::optional<EventName>& event = applier.failed_event();
    if (problem.text.starts_with("publisher: ")) return report("down", problem, 0, std::nullopt);
    // Several transactions were at work, with their rows in another order. Going through them with care finds the one
    // that fails, if any still does.
    if (!event && !applier.was_careful()) {
      careful_until_ = applier.transaction();
      rest_ = 0ms;
      return;
    }
    if (!event && problem.hint.empty())
      problem.hint = "Change the table or its rows here, so that the publisher's fit.  The follower retries by itself.";
    report("blocked", event ? explain(problem, *event) : problem, applier.transaction(), event);
  }

  // The same failure is printed once. One that ends the command is printed by the caller.
  void report(const char* state, const Problem& problem, Lsn position, const std::optional<EventName>& event,
              bool is_last = false) {
    seat_->record(state, problem, position, event);
    failed_at_ = position;
    is_streaming_ = false;
    if (std::exchange(last_report_, problem.text) != problem.text && !is_last) print_message("error", problem);
  }

  const CommandOptions& options_;
  Server publisher_;
  Server subscriber_;
  std::optional<Seat> seat_;
  Lsn careful_until_ = 0;
  Lsn failed_at_ = 0;
  bool is_streaming_ = false;
  std::string last_report_;
  std::chrono::milliseconds rest_ = kShortestRest;
};

}  // namespace

void run(const CommandOptions& options) {
  try {
    Following(options).run();
  } catch (const Interrupted&) {
    say("stopped; the same command goes on from here");
  }
}

}  // namespace ddlrepl::cli::follow
