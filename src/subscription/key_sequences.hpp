// Keeps a subscriber's sequences at the highest key that has arrived, so that an unplanned failover meets no
// duplicates.
#pragma once

namespace ddlrepl::subscription {

// Defines ddlrepl.advance_sequences, and has logical workers advance sequences as they commit.
void advance_key_sequences_at_commit();

}  // namespace ddlrepl::subscription
