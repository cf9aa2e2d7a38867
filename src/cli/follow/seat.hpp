// A follower's place on the subscriber: its row in ddlrepl.followers, and the lock that keeps a second one out.
#pragma once

#include "cli/follow/runner.hpp"

namespace ddlrepl::cli::follow {

// Another process follows the same publisher, or changes have been missed. It is no use to try again.
struct Refused : CommandFailure {
  using CommandFailure::CommandFailure;
};

// The name that a new follower gets: that in --subscription, or else its publication's with a number if that is taken.
std::string name_for_follower(Connection& subscriber, const CommandOptions& options);

class Seat {
 public:
  // Finds or adds the publisher's follower, locks it, and stores what the options add to it.
  Seat(const Endpoint& publisher, const Endpoint& subscriber, const CommandOptions& options);

  // Takes the lock again if its session has been lost, and returns the follower as it is stored now.
  Follower renew(const Endpoint& subscriber);

  // Makes this session the only one that applies changes. That of a killed follower may still be at work.
  Follower admit(Connection& session) const;

  // For ddlrepl.status. It does nothing if the subscriber cannot be reached.
  void record(const std::string& state, const Problem& problem, Lsn position, const std::optional<EventName>& event);

 private:
  void lock();
  void store_options(const CommandOptions& options);

  std::string id_;
  std::optional<Connection> connection_;
  int last_pid_ = 0;
};

}  // namespace ddlrepl::cli::follow
