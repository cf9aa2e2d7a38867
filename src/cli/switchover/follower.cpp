#include "cli/switchover/follower.hpp"

#include "cli/findings.hpp"
#include "cli/link.hpp"

namespace ddlrepl::cli::switchover {

void check_follower(Connection& subscriber, const CommandOptions& options) {
  Findings findings;
  for (const auto& [is_given, option] : {std::pair(options.reverse, "--reverse"),
                                         {options.carry_slots, "--carry-slots"},
                                         {options.all_databases, "--all-databases"}})
    findings.require(!is_given, std::string(option) + " needs the extension on the subscriber",
                     "Leave the option out.");
  findings.require(
      subscriber.holds(
          "count(*) = 1 AND NOT EXISTS (SELECT FROM ddlrepl.mappings WHERE kind = 'schema') FROM ddlrepl.followers"),
      "the subscriber has other schemas than the publisher, so it cannot take its place",
      "Switch over to a database that has one follower, without --map-schema.");
  findings.enforce();
}

void require_sound_follower(Connection& subscriber, const std::string& name, const Strings& tables) {
  if (const std::optional<SubscriptionStatus> status = read_status(subscriber, name); status && status->state == "gap")
    fail(status->problem());
  const Strings left_out = subscriber.column(R"(
    SELECT name FROM unnest($1::text[]) name WHERE to_regclass(name) IS NOT NULL AND NOT EXISTS (
      SELECT FROM ddlrepl.followed_tables WHERE relation = to_regclass(name) AND state = 'following'))",
                                             {array_of(tables)});
  if (left_out.empty()) return;
  fail({.text = "the follower does not bring the rows of " + some_of(left_out),
        .hint = "See ddlrepl.status on the subscriber."});
}

void end_follower(Connection& new_primary, const std::string& name) {
  new_primary.query("UPDATE ddlrepl.followers SET phase = 'finished' WHERE name = $1", {name});
  new_primary.query("SELECT ddlrepl.resume(); DELETE FROM ddlrepl.copied_large_objects");
}

}  // namespace ddlrepl::cli::switchover
