// Commits that must outlast a failover to a synchronous standby.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli::switchover {

// Whether the server's commits wait for a standby. One that is only the subscription which the switchover ends or
// begins does not count: it has all that the other node has, and may not be there to answer.
bool has_synchronous_standby(Connection& server, const std::string& subscription);

// Whether the server's synchronous standbys confirm, within `limit`, all that it has committed.
bool standbys_confirm_within(Connection server, Clock::duration limit);

// Begins a commit, which waits for those standbys if `synchronous`. If its answer does not come, the transaction may
// have committed on this server alone.
void send_commit(Connection& server, bool synchronous);

}  // namespace ddlrepl::cli::switchover
