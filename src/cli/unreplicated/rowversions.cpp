#include "cli/unreplicated/rowversions.hpp"

#include "cli/scope.hpp"

namespace ddlrepl::cli {
namespace {

// Each id that is used up costs some microseconds and a record in the WAL.
constexpr long long kMostIdsToUseUp = 10'000'000;
constexpr int kBitsBelowEpoch = 32;

// All transactions that have ended have lower ids.
long long counter_of(Connection& connection) {
  return std::stoll(connection.value("SELECT pg_snapshot_xmax(pg_current_snapshot())"));
}

}  // namespace

bool has_rowversions(Connection& connection) {
  return is_babelfish(connection) && connection.holds(R"(EXISTS (
    SELECT FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE atttypid IN ('sys.rowversion'::regtype, 'sys.timestamp'::regtype) AND relkind = 'r' AND relpersistence <> 't'))");
}

void rowversions_go_forward(Findings& findings, Connection& publisher, Connection& subscriber, CutOver cut_over) {
  findings.examine("rowversions", [&] {
    if (!has_rowversions(publisher) || !is_babelfish(subscriber)) return;
    const long long counter = counter_of(publisher);
    const long long gap = counter - counter_of(subscriber);
    if (gap <= 0) return;
    const bool small = gap <= kMostIdsToUseUp;
    if (small && cut_over == CutOver::by_switchover) return;
    const std::string new_epoch = "shut the subscriber down cleanly, run \"pg_resetwal --epoch " +
                                  std::to_string((counter >> kBitsBelowEpoch) + 2) +
                                  "\" on its data directory, and start it again.";
    findings.add(
        small ? Severity::warning : Severity::error,
        {.text = "ROWVERSION values would go backwards after a cut-over, because the subscriber's counter is " +
                 std::to_string(gap) + " behind",
         .hint = (small ? "ddlrepl switchover advances it.  For a cut-over by hand, "
                        : "That is too far for ddlrepl switchover to advance it.  First ") +
                 new_epoch});
  });
}

void advance_rowversions(Connection& publisher, Connection& subscriber) {
  const long long gap = counter_of(publisher) - counter_of(subscriber);
  if (gap <= 0) return;
  subscriber.query("DO $$ BEGIN FOR n IN 1.." + std::to_string(gap) +
                   " LOOP PERFORM pg_current_xact_id(); ROLLBACK; END LOOP; END $$");
}

}  // namespace ddlrepl::cli
