#include "cli/diff/live.hpp"

#include <algorithm>

#include "cli/diff/row_search.hpp"

namespace ddlrepl::cli::diff {
namespace {

constexpr std::size_t kReportedRows = 10;
constexpr int kSteadyRounds = 3;
constexpr int kRoundsWithoutLock = 4;
constexpr int kRoundsWithLock = 5;
constexpr std::chrono::milliseconds kLongestLock{800};

struct Suspect {
  RowKey key;
  RowState publisher{};
  RowState subscriber{};
  int steady_rounds = 0;  // in a row, in which both sides had these versions

  bool is_alike() const { return publisher.content == subscriber.content; }
};

class LiveComparison {
 public:
  LiveComparison(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                 const ComparedTable& table)
      : comparison_(comparison),
        publisher_(publisher),
        subscriber_(subscriber),
        table_(table.name),
        search_(choose_search(publisher, subscriber, table)) {}

  std::optional<Difference> run(ProgressLine& progress) {
    search_->scan([&](const std::vector<RowKey>& keys) { return settle(keys); },
                  [&](std::size_t rows) { progress.add(rows, 0); });
    if (unsettled_ > 0) {
      progress.clear();
      print_message("warning", Problem{.text = "could not compare " + counted(unsettled_, "row") + " of " + table_ +
                                               " that kept changing",
                                       .hint = "Compare again when the subscriber is less than a second behind, as a "
                                               "role that may lock the table's rows."});
    }
    if (found_.empty()) return std::nullopt;
    return Difference{.kind = Difference::Kind::rows, .key = {.identity = table_, .type = "table"}, .changes = found_};
  }

 private:
  // Returns whether there is room in the report for more.
  bool settle(const std::vector<RowKey>& keys) {
    std::vector<Suspect> suspects;
    for (const RowKey& key : keys) suspects.push_back({.key = key});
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
      if (found_.size() < kReportedRows && !settle_with_lock(suspect.key)) unsettled_++;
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
      suspect = {.key = suspect.key,
                 .publisher = there,
                 .subscriber = here,
                 .steady_rounds = is_steady ? suspect.steady_rounds + 1 : 1};
    }
    return true;
  }

  bool settle_with_lock(const RowKey& key) {
    std::vector<Suspect> alone = {{.key = key}};
    const Suspect& suspect = alone.front();
    for (int round = 0; round < kRoundsWithLock; round++) {
      catch_up(publisher_, subscriber_, comparison_.subscriptions, comparison_.options.timeout);
      // The server ends this session after a second, even if the command hangs. Closing it releases the lock.
      Connection holder = comparison_.publisher.connect();
      bool is_locked = false;
      try {
        is_locked = !holder
                         .query("SET idle_in_transaction_session_timeout = '1s'; SET lock_timeout = '500ms'; BEGIN;" +
                                search_->lock_query(key))
                         .empty();
      } catch (const CommandFailure& failure) {
        // Without the privilege, behind a fence or behind a long transaction, the round goes without the lock.
        if (!core::contains({"42501", "25006", "55P03", "40P01"}, failure.first().sqlstate)) throw;
      }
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
  std::string table_;
  std::unique_ptr<RowSearch> search_;
  std::vector<PropertyDifference> found_;
  long long unsettled_ = 0;
};

}  // namespace

std::optional<Difference> compare_live(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                                       const ComparedTable& table, ProgressLine& progress) {
  return LiveComparison(comparison, publisher, subscriber, table).run(progress);
}

}  // namespace ddlrepl::cli::diff
