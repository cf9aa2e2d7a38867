#include "cli/follow/stream.hpp"

#include <poll.h>
#include <algorithm>

#include "cli/follow/sql_words.hpp"

namespace ddlrepl::cli::follow {

Stream::Stream(Connection sender, const std::string& slot, const Strings& publications, Lsn start)
    : sender_(std::move(sender)) {
  const int timeout = std::stoi(sender_.value("SELECT setting FROM pg_settings WHERE name = 'wal_sender_timeout'"));
  const std::chrono::milliseconds interval(timeout == 0 ? 1000 : std::clamp(timeout / 4, 10, 1000));
  // This loads the library, without which a WAL sender of PostgreSQL 14 can lose changes to a partition.
  sender_.query("SELECT ddlrepl.origin()");
  // The commands of replication know no escapes in a string.
  std::string names;
  for (const std::string& name : publications)
    for (const char c : (names.empty() ? "" : ",") + quoted_name(name)) names.append(c == '\'' ? 2 : 1, c);
  sender_.query("START_REPLICATION SLOT " + quoted_name(slot) + " LOGICAL " + to_text(start) +
                " (proto_version '1', publication_names '" + names + "')");
  heartbeat_ = std::thread([this, interval] {
    std::unique_lock lock(mutex_);
    while (!ending_.wait_for(lock, interval, [this] { return is_ending_; })) answer();
  });
}

Stream::~Stream() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  ending_.notify_one();
  heartbeat_.join();
}

// An error shows at the next attempt to read.
void Stream::answer() {
  const std::string message = status_message(applied_, durable_);
  if (PQputCopyData(sender_.get(), message.data(), static_cast<int>(message.size())) == 1) PQflush(sender_.get());
}

void Stream::report(Lsn applied, Lsn durable) {
  const std::lock_guard lock(mutex_);
  if (applied == applied_ && durable == durable_) return;
  applied_ = applied;
  durable_ = durable;
  answer();
}

std::optional<Message> Stream::take() {
  const std::lock_guard lock(mutex_);
  char* data = nullptr;
  int size = PQgetCopyData(sender_.get(), &data, 1);
  if (size == 0 && PQconsumeInput(sender_.get()) != 0) size = PQgetCopyData(sender_.get(), &data, 1);
  if (size == -1) {
    sender_.receive();
    fail({.text = "publisher: the server has ended the stream"});
  }
  if (size < 0 || (size == 0 && PQstatus(sender_.get()) != CONNECTION_OK)) sender_.fail_with_libpq_error();
  if (size == 0) return std::nullopt;
  std::shared_ptr<void> storage(data, PQfreemem);
  Message message = parse_message(data, size);
  message.storage = std::move(storage);
  if (message.wants_reply) answer();
  return message;
}

std::optional<Message> Stream::next(std::chrono::milliseconds patience) {
  check_interrupt();
  if (std::optional<Message> message = take()) return message;
  pollfd wanted{-1, POLLIN, 0};
  {
    const std::lock_guard lock(mutex_);
    wanted.fd = PQsocket(sender_.get());
  }
  poll(&wanted, 1, static_cast<int>(patience.count()));
  return take();
}

}  // namespace ddlrepl::cli::follow
