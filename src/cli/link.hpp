// Which subscriptions follow a publisher. Names and WAL positions mean something only within one cluster, so they prove
// nothing: two shards may have the same. The proof is an event that has to appear in the subscriber's log.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// A condition on pg_subscription.
constexpr const char* kOfThisDatabase = "subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())";

struct SubscriptionLink {
  std::string name;
  std::string slot;
  Strings publications{};
  bool reaches_publisher = false;  // Its connection string has been seen to lead there.
  bool is_follower = false;        // It is no subscription of the server's: ddlrepl follow does the work.
};

// The subscriptions whose slot and publications the publisher has by name. If `publications` are given, only those that
// take one of them.
std::vector<SubscriptionLink> find_subscriptions(Connection& publisher, Connection& subscriber,
                                                 const Strings& publications);

struct Links {
  std::vector<SubscriptionLink> subscriptions{};
  std::optional<Problem> mistaken{};  // It is set if there are none, and one that has the right names leads elsewhere.
};

// Like find_subscriptions, but the subscriber's server also tries where each connection string leads. So this includes
// a subscription whose slot is gone.
Links find_links(Connection& publisher, Connection& subscriber, const Strings& publications);

Strings publications_of(const std::vector<SubscriptionLink>& subscriptions);

class Probe {
 public:
  // Nothing if a node's ddlrepl is missing or older, if a role lacks pg_monitor, or if the publisher is a standby.
  static std::optional<Probe> send(Connection& publisher, Connection& subscriber);

  // What is wrong if the subscription has not brought the probe. It must have caught up since.
  std::optional<Problem> disproves(Connection& subscriber, const SubscriptionLink& link) const;

 private:
  explicit Probe(ResultRow event) : event_(std::move(event)) {}

  ResultRow event_;  // its id, origin and time
};

// A subscription's row in ddlrepl.status.
struct SubscriptionStatus {
  std::string name;
  std::string state;
  std::string event;
  std::string error;
  std::string hint;

  bool has_lost_slot() const { return state == "down" && error.starts_with("replication slot "); }
  Problem problem() const;
};

std::optional<SubscriptionStatus> read_status(Connection& subscriber, const std::string& subscription);

}  // namespace ddlrepl::cli
