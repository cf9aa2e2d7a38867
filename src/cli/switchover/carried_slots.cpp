#include "cli/switchover/carried_slots.hpp"

#include "cli/clone/slot.hpp"
#include "cli/link.hpp"

namespace ddlrepl::cli::switchover {
namespace {

using check::Consumer;

constexpr int kFirstToAlterTwoPhase = 18;

// pg_recvlogical confirms what it has read every ten seconds.
constexpr int kPatienceWithoutReverse = 15;

constexpr const char* kDropReserved =
    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE active_pid = pg_backend_pid()";

bool has_slot(Connection& server, const std::string& slot) {
  return server.holds("count(*) > 0 FROM pg_replication_slots WHERE slot_name = $1", {slot});
}

// So has one whose slot is gone.
bool has_read(Connection& database, const Consumer& consumer, const std::string& position) {
  return database.holds(
      "count(*) = 0 FROM pg_replication_slots WHERE slot_name = $1 AND (confirmed_flush_lsn >= $2) IS NOT TRUE",
      {consumer.slot, position});
}

// A copy has neither of these properties. A subscription asks for two_phase again whenever it connects.
void restore_properties(SwitchoverNodes& nodes, const Consumer& consumer) {
  Strings properties;
  if (consumer.failover && nodes.new_primary.major() >= clone::kFirstWithFailoverSlots)
    properties.emplace_back("FAILOVER true");
  if (consumer.two_phase && nodes.new_primary.major() >= kFirstToAlterTwoPhase)
    properties.emplace_back("TWO_PHASE true");
  if (properties.empty()) return;
  Connection sender = nodes.new_endpoint.connect({{"replication", "database"}});
  sender.query("ALTER_REPLICATION_SLOT " + sender.identifier(consumer.slot) + " (" + core::join(properties, ", ") +
               ')');
}

// The subscription's origin holds a position in the old primary's WAL. The new primary would send nothing before it.
// A subscriber with ddlrepl also has to forget which slot it has read, or it would take the new one for a gap.
Strings statements_for_subscriber(SwitchoverNodes& nodes, const Consumer& consumer) {
  const Connection& server = nodes.new_primary;
  const std::string& name = consumer.application.empty() ? consumer.slot : consumer.application;
  const std::string alter = "ALTER SUBSCRIPTION " + server.identifier(name);
  ConnectionKeywords address = nodes.new_endpoint.keywords_for_any_host();
  std::erase_if(address, [](const auto& keyword) {
    return !core::contains({"host", "hostaddr", "port", "dbname", "user", "sslmode", "target_session_attrs"},
                           keyword.first);
  });
  if (!consumer.user.empty()) address["user"] = consumer.user;
  const auto run = [&](const std::string& code) { return "DO $move$BEGIN " + code + " END$move$;"; };
  return {alter + " DISABLE;",
          run("LOOP BEGIN PERFORM pg_replication_origin_advance('pg_' || oid, '0/0') FROM pg_subscription WHERE "
              "subname = " +
              server.literal(name) + " AND " + kOfThisDatabase +
              "; EXIT; EXCEPTION WHEN object_in_use THEN PERFORM pg_sleep(0.1); END; END LOOP;"),
          run("IF to_regclass('ddlrepl.slots') IS NOT NULL THEN PERFORM ddlrepl.bypass_fence(); UPDATE ddlrepl.slots "
              "SET token = '' WHERE subscription = " +
              server.literal(name) + "; END IF;"),
          alter + " CONNECTION " + server.literal(connection_string(address)) + ';', alter + " ENABLE;"};
}

}  // namespace

std::string pattern_slot_name(Connection& old_primary) {
  return "ddlrepl_carry_" + old_primary.value("SELECT ddlrepl.origin()");
}

void release_slots(SwitchoverNodes& nodes) {
  nodes.new_primary.query(kDropReserved);
  drop_slot(nodes.new_primary, pattern_slot_name(nodes.old_primary));
}

void reserve_slots(SwitchoverNodes& nodes, const std::vector<Consumer>& consumers) {
  release_slots(nodes);
  if (consumers.empty()) return;
  const std::string pattern = pattern_slot_name(nodes.old_primary);
  nodes.new_primary.query("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", {pattern});
  for (const Consumer& consumer : consumers) {
    try {
      nodes.new_primary.query("SELECT pg_copy_logical_replication_slot($1, $2, true, $3)",
                              {pattern, consumer.slot, consumer.plugin});
    } catch (const CommandFailure& failure) {
      fail({.text = "could not make " + consumer.description() + " on the subscriber",
            .hint = "Install its plugin there, and leave room for it in max_replication_slots.",
            .detail = failure.what()});
    }
  }
}

std::optional<Consumer> wait_for_consumers(Connection& database, const std::vector<Consumer>& consumers,
                                           const std::string& position, int seconds) {
  const Clock::time_point start = Clock::now();
  for (const Consumer& consumer : consumers) {
    while (!has_read(database, consumer, position)) {
      if (Clock::now() - start > std::chrono::seconds(seconds)) return consumer;
      sleep_in_proportion(Clock::now() - start);
    }
  }
  return std::nullopt;
}

void start_carried_slots(SwitchoverNodes& nodes, const SwitchoverJournal& journal) {
  if (journal.consumers.empty()) return;
  Connection& new_primary = nodes.new_primary;
  const std::string pattern = pattern_slot_name(nodes.old_primary);
  if (!has_slot(new_primary, pattern)) return;
  new_primary.query("SELECT pg_replication_slot_advance($1, $2)", {pattern, journal.reverse_start});
  new_primary.query(kDropReserved);
  for (const Consumer& consumer : journal.consumers) {
    if (!has_slot(new_primary, consumer.slot))
      new_primary.query("SELECT pg_copy_logical_replication_slot($1, $2, false, $3)",
                        {pattern, consumer.slot, consumer.plugin});
    if (new_primary.holds("NOT active FROM pg_replication_slots WHERE slot_name = $1", {consumer.slot}))
      restore_properties(nodes, consumer);
  }
  drop_slot(new_primary, pattern);
}

// Once the old primary follows the new one, its slots would bring the same changes as the new ones do.
void end_old_slots(SwitchoverNodes& nodes, const SwitchoverJournal& journal, int timeout) {
  std::vector<Consumer> consumers = journal.consumers;
  if (journal.reverse_slot.empty()) {
    std::erase_if(consumers, [](const Consumer& consumer) { return consumer.user.empty(); });
    wait_for_consumers(nodes.old_primary, consumers, journal.last_position, std::min(timeout, kPatienceWithoutReverse));
    return;
  }
  if (const auto late = wait_for_consumers(nodes.old_primary, consumers, journal.last_position, timeout)) {
    fail({.text = "the way back cannot begin before " + late->description() + " has been read to its end",
          .hint = "Let its consumer read from the old primary, up to " + journal.last_position +
                  ".  If it is gone for good, drop the slot there."});
  }
  for (const Consumer& consumer : consumers) drop_slot(nodes.old_primary, consumer.slot);
}

std::vector<ConsumerMove> plan_consumer_moves(SwitchoverNodes& nodes, const SwitchoverJournal& journal) {
  std::vector<ConsumerMove> moves;
  for (const Consumer& consumer : journal.consumers) {
    const bool may_be_subscriber = consumer.plugin == "pgoutput" && consumer.application != "pg_recvlogical";
    moves.push_back({.slot = consumer.slot,
                     .plugin = consumer.plugin,
                     .is_ready = has_read(nodes.old_primary, consumer, journal.last_position),
                     .last_position = journal.last_position,
                     .statements = may_be_subscriber ? statements_for_subscriber(nodes, consumer) : Strings()});
  }
  return moves;
}

void print_consumer_move(const ConsumerMove& move) {
  std::string text = "slot " + in_quotes(move.slot) + " goes on at the new primary; ";
  text += move.is_ready
              ? "its consumer has read all of the old one, and can move"
              : "move its consumer only when the old one's confirmed_flush_lsn has reached " + move.last_position;
  if (!move.statements.empty())
    text += "\n  -- To move a subscriber, run this there once, with its password added if it needs one:\n  " +
            core::join(move.statements, "\n  ");
  print_step(text);
}

}  // namespace ddlrepl::cli::switchover
