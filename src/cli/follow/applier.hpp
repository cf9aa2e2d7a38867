// Applies the stream, from one pair of connections to the first failure.
//
// The follower's position is stored in the same transaction as the changes, so none is lost or repeated. Small
// transactions that come close together share one here. One with an event has its own, as it had on the publisher, and
// so has a large one. Commits do not wait for the disk. Now and then one does, and only then may the publisher forget.
#pragma once

#include "cli/follow/replay.hpp"
#include "cli/follow/stream.hpp"
#include "cli/follow/table_copy.hpp"

namespace ddlrepl::cli::follow {

class Applier {
 public:
  // `target` must hold the follower's lock. Transactions that commit up to `careful_until` are applied row by row.
  Applier(const Follower& follower, const Endpoint& publisher, Connection& source, Session& target, Lsn careful_until,
          int lock_timeout);

  // It calls `on_progress` with each position that has reached the disk, and ends only by an exception.
  [[noreturn]] void run(Stream& stream, const std::function<void(Lsn)>& on_progress);

  // After a failure: where the last transaction that has begun commits, and whether it was alone and applied with care.
  Lsn transaction() const { return transaction_; }
  bool was_careful() const { return transaction_ <= careful_until_; }
  const std::optional<EventName>& failed_event() const { return replay_.failed_event(); }

 private:
  void take(Message message);
  void take_change(Message message);
  bool is_event(const Message& message) const;
  void apply(const Message& message);
  void apply_held();
  void end_transaction(const Message& commit);
  void between_transactions(bool is_idle);
  void begin();
  void commit(bool durably);
  void look_at_publisher();
  void start_copy();
  void finish_copy();

  Workplace place_;
  const Endpoint& publisher_;
  RowWriter writer_;
  Replay replay_;
  Stream* stream_ = nullptr;
  std::function<void(Lsn)> on_progress_;
  const Lsn careful_until_;
  int lock_timeout_;

  std::uint32_t bridge_id_ = 0;
  std::shared_ptr<const SentTable> bridge_;

  // The publisher's transaction that is arriving. It is held back until it is known whether it has to be alone.
  Lsn transaction_ = 0;
  bool is_inside_ = false;
  bool is_alone_ = false;
  bool has_events_ = false;
  std::vector<Message> held_;
  std::size_t held_bytes_ = 0;

  // The subscriber's transaction.
  bool is_open_ = false;
  std::size_t gathered_ = 0;  // how many of the publisher's are in it
  Clock::time_point opened_at_;

  Lsn reached_;  // All before this has been applied, at least in the open transaction.
  Lsn stored_;
  Lsn durable_ = 0;
  bool has_undurable_changes_ = false;
  Clock::time_point durable_at_;
  Clock::time_point tables_read_at_ = Clock::now();

  // For ddlrepl.status. Times are in microseconds since 2000.
  Lsn publisher_position_ = 0;
  std::int64_t publisher_seen_at_ = 0;
  std::int64_t current_as_of_ = 0;

  std::optional<TableCopy> copy_;
  Clock::time_point next_copy_attempt_;
};

}  // namespace ddlrepl::cli::follow
