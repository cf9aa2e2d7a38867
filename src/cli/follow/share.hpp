// The part of a subscriber that one publisher feeds, for a comparison of the two.
#pragma once

#include "cli/diff/reader.hpp"
#include "cli/follow/renamer.hpp"

namespace ddlrepl::cli::follow {

// It changes nothing for a subscriber that has the publisher's names, and no other publisher.
class Share {
 public:
  using Filter = decltype(diff::Reading::wants);

  Share(Connection& publisher, Connection& subscriber);

  // The same choice of objects, made by their names on the subscriber.
  Filter on_subscriber(Filter on_publisher) const;

  // Gives the publisher's model the subscriber's names, and takes what others feed out of the subscriber's.
  void align(core::Schema& publisher, core::Schema& subscriber) const;

 private:
  Renamer forth_;
  Renamer back_;
  std::optional<std::set<std::string>> schemas_;  // on the subscriber; nothing if all are this publisher's
};

// The name of a publisher's table on the subscriber. Both are ready for SQL.
std::string name_on_subscriber(Connection& subscriber, const std::string& table);

// The patterns that the follower was given with --ignore.
Strings ignored_by_follower(Connection& subscriber);

}  // namespace ddlrepl::cli::follow
