// Under publish_via_partition_root the server does not tell subscribers that a partition has been truncated.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::capture {

// Call this after a statement has run. If it is such a TRUNCATE, an event has subscribers empty the partitions.
void send_truncated_partitions(const Node* tree);

}  // namespace ddlrepl::capture
