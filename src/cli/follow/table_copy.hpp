// Copies the tables that enter a publication while the follower runs.
#pragma once

#include "cli/follow/followed_tables.hpp"

namespace ddlrepl::cli::follow {

// The copy comes from a snapshot at a position that lies ahead in the stream. The follower applies the stream up to
// there without those tables' rows, and copies them before it goes on. The publisher holds DDL back from the snapshot
// until the tables are locked, which is a moment if the follower is not far behind.
class TableCopy {
 public:
  // Fails if the publisher's open transactions do not end within so many seconds.
  TableCopy(const Endpoint& publisher, int lock_timeout);

  Lsn position() const { return position_; }

  // In the follower's open transaction, which has applied all before `position`. It copies nothing if the
  // publisher's schema has changed all the same, and the tables then wait for another attempt.
  void run(Workplace& place);

 private:
  Connection hold_;
  std::optional<Connection> snapshot_;
  Lsn position_ = 0;
};

bool has_uncopied_tables(Workplace& place);

}  // namespace ddlrepl::cli::follow
