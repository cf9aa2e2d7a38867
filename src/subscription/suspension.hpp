// What has had its effect on the publisher must not run again here, since the effect arrives by itself. Triggers that
// are enabled always and pg_cron's jobs are therefore suspended, and listed in ddlrepl.suspended for the cut-over.
// The state is in the catalogs, because a worker may apply rows without ever loading this library.
#pragma once

#include "pg/hooks.hpp"

namespace ddlrepl::subscription {

// Suspends the triggers that a replayed statement enables always. They then fire only for this node's own writes.
class ReplayedTriggers {
 public:
  void note(ObjectAccessType access, const ObjectAddress& object);  // from the object access hook
  void settle();                                                    // after each statement

  struct Trigger {
    Oid table = InvalidOid;
    std::string name{};
    char enabled = '\0';
    Oid parent = InvalidOid;
  };

 private:
  struct Touched {
    Oid oid;
    bool created;
    std::optional<Trigger> before;
  };
  std::vector<Touched> touched_;  // A partition's trigger comes after its parent's, if both are new.
  std::set<Oid> seen_;
};

// If the subscription brings pg_cron's table of jobs, this makes them arrive suspended.
void suspend_arriving_jobs(Oid subscription);

}  // namespace ddlrepl::subscription
