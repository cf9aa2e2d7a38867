// The publisher's stream of changes.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "cli/connection.hpp"
#include "cli/follow/messages.hpp"

namespace ddlrepl::cli::follow {

// A thread of its own answers the publisher, so that a statement on the subscriber may outlast wal_sender_timeout.
class Stream {
 public:
  Stream(Connection sender, const std::string& slot, const Strings& publications, Lsn start);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Nothing if no message comes so soon.
  std::optional<Message> next(std::chrono::milliseconds patience);

  void report(Lsn applied, Lsn durable);

 private:
  std::optional<Message> take();
  void answer();

  Connection sender_;
  std::mutex mutex_;  // for the connection, and for all below
  Lsn applied_ = 0;
  Lsn durable_ = 0;
  bool is_ending_ = false;
  std::condition_variable ending_;
  std::thread heartbeat_;
};

}  // namespace ddlrepl::cli::follow
