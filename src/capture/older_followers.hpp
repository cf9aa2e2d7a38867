// After an upgrade with a way back, the old primary has to replay what the new one runs.
#pragma once

#include "capture/statement.hpp"

namespace ddlrepl::capture {

// Warns the author if the statement uses something that a subscriber in ddlrepl.older_followers is known to lack.
void warn_of_older_followers(const SentStatement& statement);

}  // namespace ddlrepl::capture
