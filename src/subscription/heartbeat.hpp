// A worker that is replaying says nothing to the publisher, which hangs up after wal_sender_timeout. A transaction
// with a long index build would then start again for ever.
#pragma once

namespace ddlrepl::subscription {

// While this lives, the publisher keeps hearing from this worker.
class Heartbeat {
 public:
  Heartbeat();
  ~Heartbeat();
  Heartbeat(const Heartbeat&) = delete;
};

}  // namespace ddlrepl::subscription
