// What followers keep on the subscriber: ordinary tables and functions in the schema ddlrepl. They have the names of
// the extension's, so that a DBA and the other commands treat both kinds of subscriber alike.
#pragma once

#include <optional>

#include "cli/endpoint.hpp"
#include "cli/follow/messages.hpp"
#include "cli/follow/renamer.hpp"

namespace ddlrepl::cli::follow {

// A row of ddlrepl.followers.
struct Follower {
  std::string id;
  std::string name;
  std::string slot;
  std::string slot_token;
  Strings publications;
  Strings ignored;
  std::string phase;  // copying, following or finished
  Lsn position = 0;   // All that the publisher has committed before this has been applied.
};

// Creates the schema, unless it is there. Call it in a transaction.
void create_state(Connection& subscriber);

bool has_followers(Connection& subscriber);

// The one that follows this publisher, or has done so until a switchover. There is at most one.
std::optional<Follower> find_follower(Connection& publisher, Connection& subscriber);
Follower read_follower(Connection& subscriber, const std::string& id);

// The same database, in whose sessions ddlrepl.mappings and ddlrepl.untranslated have only this follower's rows.
Endpoint for_follower(const Endpoint& subscriber, const Follower& follower);
// Likewise for the follower of this publisher, if there is one.
Endpoint for_follower_of(const Endpoint& publisher, const Endpoint& subscriber);

// With the mappings that the session sees. `connection` gives the session whenever the result has to look a name up.
Renamer read_renamer(const std::function<Connection&()>& connection);
inline Renamer read_renamer(Connection& subscriber) {
  return read_renamer([&subscriber]() -> Connection& { return subscriber; });
}

}  // namespace ddlrepl::cli::follow
