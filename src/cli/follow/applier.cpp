#include "cli/follow/applier.hpp"

#include <algorithm>
#include <utility>

namespace ddlrepl::cli::follow {
namespace {

using namespace std::chrono_literals;
using Kind = Message::Kind;

constexpr std::size_t kMostGathered = 256;
constexpr std::size_t kMostHeldBytes = 256 << 10;
constexpr auto kLongestGathering = 50ms;
constexpr auto kLongestUndurable = 200ms;
constexpr auto kLongestSilence = 1s;
// What the DBA changes in a table here is noticed after so long, or at once if it makes a statement fail.
constexpr auto kLongestMemory = 30s;
// The publisher holds DDL back until the stream has reached a copy's snapshot, so that must not be far.
constexpr Lsn kMostLagForCopy = 16 << 20;

std::int64_t microseconds_now() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now() - sys_days(2000y / 1 / 1)).count();
}

}  // namespace

Applier::Applier(const Follower& follower, const Endpoint& publisher, Connection& source, Session& target,
                 Lsn careful_until, int lock_timeout)
    : place_(follower, source, target),
      publisher_(publisher),
      writer_(place_),
      replay_(place_, writer_),
      careful_until_(careful_until),
      lock_timeout_(lock_timeout),
      reached_(follower.position),
      stored_(follower.position) {}

void Applier::run(Stream& stream, const std::function<void(Lsn)>& on_progress) {
  stream_ = &stream;
  on_progress_ = on_progress;
  for (;;) {
    std::optional<Message> message = stream.next(gathered_ > 0 ? 1ms : 100ms);
    const bool may_end_transaction = !message || message->kind == Kind::commit || message->kind == Kind::keepalive;
    if (message) take(std::move(*message));
    if (may_end_transaction && !is_inside_) between_transactions(!message);
    // A large transaction may be slow to come, and must not keep the earlier ones back.
    if (!message && is_inside_ && !is_alone_ && gathered_ > 0) commit(false);
  }
}

void Applier::take(Message message) {
  switch (message.kind) {
    case Kind::keepalive:
      if (!is_inside_) reached_ = std::max(reached_, message.position);
      break;
    case Kind::begin:
      if (copy_ && message.position >= copy_->position()) finish_copy();
      transaction_ = message.position;
      is_inside_ = true;
      writer_.set_careful(was_careful());
      break;
    case Kind::commit:
      end_transaction(message);
      break;
    case Kind::other:
      break;
    default:
      take_change(std::move(message));
  }
}

bool Applier::is_event(const Message& message) const {
  return message.kind == Kind::insert && message.table == bridge_id_;
}

void Applier::take_change(Message message) {
  if (message.kind == Kind::table && is_bridge(*message.description)) {
    bridge_id_ = message.table;
    bridge_ = message.description;
  }
  if (is_alone_) return apply(message);
  held_bytes_ += message.size + sizeof message;
  held_.push_back(std::move(message));
  if (!is_event(held_.back()) && held_bytes_ < kMostHeldBytes) return;
  if (gathered_ > 0) commit(false);
  is_alone_ = true;
  apply_held();
}

void Applier::apply(const Message& message) {
  if (!is_event(message)) return writer_.write(message);
  has_events_ = true;
  replay_.take(BridgeRow(*bridge_, message.new_row));
}

void Applier::apply_held() {
  begin();
  for (const Message& message : held_) apply(message);
  held_.clear();
  held_bytes_ = 0;
}

void Applier::end_transaction(const Message& commit_message) {
  apply_held();
  if (std::exchange(has_events_, false)) replay_.end_transaction();
  is_inside_ = false;
  gathered_++;
  reached_ = commit_message.position;
  current_as_of_ = std::max(current_as_of_, commit_message.time);
  has_undurable_changes_ = true;
  if (std::exchange(is_alone_, false) || was_careful()) commit(false);
}

void Applier::between_transactions(bool is_idle) {
  if (copy_ && reached_ >= copy_->position()) finish_copy();
  const Clock::time_point now = Clock::now();
  if (now - durable_at_ > (has_undurable_changes_ ? kLongestUndurable : kLongestSilence)) {
    look_at_publisher();
    commit(true);
    if (!copy_ && now > next_copy_attempt_) start_copy();
  } else if (gathered_ > 0 && (is_idle || gathered_ == kMostGathered || now - opened_at_ > kLongestGathering)) {
    commit(false);
  }
  if (!is_open_) stream_->report(reached_, durable_);
}

void Applier::begin() {
  if (std::exchange(is_open_, true)) return;
  opened_at_ = Clock::now();
  place_.target.tell("BEGIN", {});
}

// Only the last step commits, after each statement is known to have done what it had to. The stored position must be
// the one that this session has left, which keeps a second follower and a switchover from being overwritten.
void Applier::commit(bool durably) {
  Session& target = place_.target;
  begin();
  writer_.finish();
  static const auto kTakenOver = std::make_shared<const Problem>(
      Problem{.text = "another session has changed the follower's row in ddlrepl.followers"});
  target.tell(
      R"(
    UPDATE ddlrepl.followers SET position = $3, lag_bytes = $4, current_as_of = coalesce(
      timestamptz '2000-01-01 UTC' + nullif($5::bigint, 0) * interval '1 microsecond', current_as_of)
    WHERE id = $1 AND position = $2 AND phase = 'following')",
      {place_.follower.id, to_text(stored_), to_text(reached_),
       std::to_string(publisher_position_ - std::min(publisher_position_, reached_)), std::to_string(current_as_of_)},
      {.rows = 1, .otherwise = kTakenOver});
  target.tell("DELETE FROM ddlrepl.failures WHERE follower = $1 AND position < $2",
              {place_.follower.id, to_text(reached_)});
  target.settle();
  if (durably) target.tell("SET LOCAL synchronous_commit = on", {});
  target.tell("COMMIT", {});
  target.settle();
  is_open_ = false;
  gathered_ = 0;
  stored_ = reached_;
  const Clock::time_point now = Clock::now();
  if (now - tables_read_at_ > kLongestMemory) {
    writer_.forget_tables();
    tables_read_at_ = now;
    target.settle();
  }
  if (durably) {
    durable_ = stored_;
    durable_at_ = now;
    has_undurable_changes_ = false;
    on_progress_(durable_);
  }
  stream_->report(stored_, durable_);
}

void Applier::look_at_publisher() {
  if (reached_ >= publisher_position_) current_as_of_ = std::max(current_as_of_, publisher_seen_at_);
  publisher_seen_at_ = microseconds_now();
  publisher_position_ = lsn_in(place_.publisher.value("SELECT pg_current_wal_flush_lsn()"));
  if (reached_ >= publisher_position_) current_as_of_ = publisher_seen_at_;
}

// The stream stands still while the snapshot waits for the publisher's open transactions. So it has a turn in between,
// and each attempt is more patient than the last.
void Applier::start_copy() {
  if (publisher_position_ > reached_ + kMostLagForCopy || !has_uncopied_tables(place_)) return;
  try {
    copy_.emplace(publisher_, lock_timeout_);
  } catch (const CommandFailure& failure) {
    if (failure.first().sqlstate.empty()) throw;
    print_message("warning",
                  Problem{.text = "cannot copy the tables that have entered the publication yet",
                          .hint = "End long transactions on the publisher, and leave a replication slot free.",
                          .detail = failure.what()});
    next_copy_attempt_ = Clock::now() + std::chrono::seconds(lock_timeout_);
    if (failure.first().sqlstate == "55P03") lock_timeout_ = std::min(lock_timeout_ * 2, 300);
  }
}

void Applier::finish_copy() {
  if (gathered_ > 0) commit(false);
  begin();
  place_.target.use_plans(Session::Plans::ordinary);
  // The position moves with the copy, since the changes before it are in the copy already.
  reached_ = std::max(reached_, copy_->position());
  copy_->run(place_);
  copy_.reset();
  writer_.forget_tables();
  has_undurable_changes_ = true;
  commit(false);
}

}  // namespace ddlrepl::cli::follow
