#include "cli/diff/live.hpp"

#include <algorithm>

namespace ddlrepl::cli::diff {
namespace {

constexpr std::size_t kReportedRows = 10;
constexpr int kSteadyRounds = 3;
constexpr int kRoundsWithoutLock = 4;
constexpr int kRoundsWithLock = 5;
constexpr std::chrono::milliseconds kLongestLock{800};

struct Suspect {
  RowKey key;
  bool was_missing = false;
  RowState publisher{};
  RowState subscriber{};
  int steady_rounds = 0;  // in a row, in which both sides had these versions

  bool is_alike() const { return publisher.content == subscriber.content; }
};

std::vector<Suspect> suspects_of(const std::vector<SuspectRow>& rows) {
  std::vector<Suspect> suspects;
  suspects.reserve(rows.size());
  for (const SuspectRow& row : rows) suspects.push_back({.key = row.key, .was_missing = row.is_missing});
  return suspects;
}

class LiveComparison {
 public:
  LiveComparison(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                 const ComparedTable& table, const HelperSource& helpers)
      : comparison_(comparison),
        publisher_(publisher),
        subscriber_(subscriber),
        table_(table),
        search_(choose_search(publisher, subscriber, table, helpers)) {}

  LiveResult run(ProgressLine& progress) {
    const auto count = [&](std::size_t rows) { progress.add(rows, 0); };
    const auto scan_under_writes = [&] {
      has_unsettled_ = has_vanished_ = false;
      search_->scan([&](const std::vector<SuspectRow>& rows) { return settle(rows); }, count);
    };
    scan_under_writes();
    for (int round = 0; round < kRoundsWithLock && has_vanished_ && found_.empty(); round++) {
      if (!take_matching_snapshots()) {
        scan_under_writes();
        continue;
      }
      search_->scan([&](const std::vector<SuspectRow>& rows) { return report_all(rows); }, count);
      end_snapshots();
      has_unsettled_ = has_vanished_ = false;
    }
    if (found_.empty()) return {.is_unsettled = has_unsettled_ || has_vanished_};
    return {.difference = Difference{.kind = Difference::Kind::rows,
                                     .key = {.identity = table_.name, .type = table_.type},
                                     .changes = found_}};
  }

 private:
  // Returns whether there is room in the report for more.
  bool settle(const std::vector<SuspectRow>& rows) {
    std::vector<Suspect> suspects = suspects_of(rows);
    for (int round = 0; round < kRoundsWithoutLock && !suspects.empty(); round++) {
      read_round(suspects, [&] {
        catch_up(publisher_, subscriber_, comparison_.subscriptions, comparison_.options.timeout);
        return true;
      });
      std::erase_if(suspects, [&](const Suspect& suspect) {
        if (!suspect.is_alike() && suspect.steady_rounds == kSteadyRounds) report(suspect);
        return suspect.is_alike() || suspect.steady_rounds == kSteadyRounds;
      });
    }
    for (const Suspect& suspect : suspects) {
      if (found_.size() < kReportedRows && !settle_with_lock(suspect)) has_unsettled_ = true;
    }
    return found_.size() < kReportedRows;
  }

  // Returns false, and leaves the suspects as they were, if `wait` does.
  bool read_round(std::vector<Suspect>& suspects, const std::function<bool()>& wait) {
    std::vector<RowKey> keys;
    for (const Suspect& suspect : suspects) keys.push_back(suspect.key);
    std::map<RowKey, RowState> published = search_->fetch(Side::publisher, keys);
    if (!wait()) return false;
    std::map<RowKey, RowState> subscribed = search_->fetch(Side::subscriber, keys);
    for (Suspect& suspect : suspects) {
      const RowState& there = published[suspect.key];
      const RowState& here = subscribed[suspect.key];
      const bool is_steady = there.version == suspect.publisher.version && here.version == suspect.subscriber.version;
      has_vanished_ |= suspect.was_missing && there.count == 0 && here.count == 0;
      suspect = {.key = suspect.key,
                 .was_missing = suspect.was_missing,
                 .publisher = there,
                 .subscriber = here,
                 .steady_rounds = is_steady ? suspect.steady_rounds + 1 : 1};
    }
    return true;
  }

  // Without the privilege, behind a fence or behind a long transaction, there is no lock to be had. The server ends the
  // holder's session after a second, even if the command hangs. Closing it releases the lock.
  static std::optional<std::vector<ResultRow>> try_lock(Connection& holder, const std::string& sql) {
    try {
      return holder.query("SET idle_in_transaction_session_timeout = '1s'; SET lock_timeout = '500ms'; BEGIN;" + sql);
    } catch (const CommandFailure& failure) {
      if (!core::contains({"42501", "42809", "25006", "55P03", "40P01"}, failure.first().sqlstate)) throw;
      return std::nullopt;
    }
  }

  // Holds the table's writers off until both sides have a snapshot in which it must be the same. Returns whether it
  // has.
  bool take_matching_snapshots() {
    catch_up(publisher_, subscriber_, comparison_.subscriptions, comparison_.options.timeout);
    Connection holder = comparison_.publisher.connect();
    if (!try_lock(holder, "LOCK ONLY " + table_.name + " IN SHARE MODE") ||
        !catches_up_within(publisher_, subscriber_, comparison_.subscriptions, kLongestLock))
      return false;
    for (const auto& [side, sql] : {std::pair(&publisher_, &table_.publisher), {&subscriber_, &table_.subscriber}})
      side->query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK ONLY " + sql->table +
                  " IN ACCESS SHARE MODE; SELECT");
    try {
      holder.query("COMMIT");
      return true;
    } catch (const CommandFailure&) {
      end_snapshots();
      return false;
    }
  }

  void end_snapshots() {
    publisher_.roll_back();
    subscriber_.roll_back();
  }

  // In matching snapshots, whatever differs is a real difference.
  bool report_all(const std::vector<SuspectRow>& rows) {
    std::vector<Suspect> suspects = suspects_of(rows);
    if (!suspects.empty()) read_round(suspects, [] { return true; });
    for (const Suspect& suspect : suspects) {
      if (!suspect.is_alike()) report(suspect);
    }
    return found_.size() < kReportedRows;
  }

  bool settle_with_lock(const Suspect& changing) {
    std::vector<Suspect> alone = {changing};
    const RowKey& key = changing.key;
    const Suspect& suspect = alone.front();
    for (int round = 0; round < kRoundsWithLock; round++) {
      catch_up(publisher_, subscriber_, comparison_.subscriptions, comparison_.options.timeout);
      Connection holder = comparison_.publisher.connect();
      const bool is_locked = !try_lock(holder, search_->lock_query(key)).value_or(std::vector<ResultRow>()).empty();
      if (!read_round(alone, [&] {
            return catches_up_within(publisher_, subscriber_, comparison_.subscriptions, kLongestLock);
          }))
        continue;
      if (suspect.is_alike()) return true;
      if (suspect.steady_rounds == kSteadyRounds ||
          (is_locked && search_->fetch(Side::publisher, {key})[key].version == suspect.publisher.version)) {
        report(suspect);
        return true;
      }
    }
    return false;
  }

  void report(const Suspect& suspect) {
    const std::string name = "row " + (suspect.publisher.count > 0 ? suspect.publisher : suspect.subscriber).label;
    const auto presence = [](const RowState& state) {
      return state.count == 0 ? "" : state.count == 1 ? "present" : "present " + counted(state.count, "time");
    };
    const char* other_values = "present, with other values";
    // Where rows are matched by their hashes, a row with other values is found twice: once missing, and once extra.
    const auto same_key =
        std::find_if(found_.begin(), found_.end(), [&](const PropertyDifference& row) { return row.property == name; });
    if (same_key != found_.end()) {
      if (same_key->publisher.empty() != (suspect.publisher.count == 0))
        *same_key = {.property = name, .publisher = "present", .subscriber = other_values};
    } else if (found_.size() < kReportedRows) {
      found_.push_back({.property = name,
                        .publisher = presence(suspect.publisher),
                        .subscriber = suspect.publisher.count == suspect.subscriber.count
                                          ? other_values
                                          : presence(suspect.subscriber)});
    }
  }

  const RowComparison& comparison_;
  Connection& publisher_;
  Connection& subscriber_;
  const ComparedTable& table_;
  std::unique_ptr<RowSearch> search_;
  std::vector<PropertyDifference> found_;
  bool has_unsettled_ = false;
  bool has_vanished_ = false;  // A row that the subscriber lacked has gone before it was seen there.
};

}  // namespace

LiveResult compare_live(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                        const ComparedTable& table, const HelperSource& helpers, ProgressLine& progress) {
  return LiveComparison(comparison, publisher, subscriber, table, helpers).run(progress);
}

Problem could_not_compare(const PublishedTable& table) {
  return {.text = "could not compare the rows of " + table.name + " that kept changing",
          .hint =
              "Compare again when the subscriber is less than a second behind, as a role that may lock the table and "
              "its rows."};
}

}  // namespace ddlrepl::cli::diff
