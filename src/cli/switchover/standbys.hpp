// Commits that must outlast a failover to a synchronous standby.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli::switchover {

// Whether the server's commits wait for a standby. One that is only the subscription which the switchover ends or
// begins does not count: it has all that the other node has, and may not be there to answer.
bool has_synchronous_standby(Connection& server, const std::string& subscription);

// Whether the server's synchronous standbys confirm, within `limit`, all that it has committed.
bool standbys_confirm_within(Connection server, Clock::duration limit);

// Commits, and waits for those standbys if `synchronous`. Ctrl-C does not interrupt it. After `seconds` it throws
// TimedOut, and the transaction may then have committed on this server alone.
void commit_durably(Connection& server, bool synchronous, int seconds);

}  // namespace ddlrepl::cli::switchover
