#include "cli/clone/slot.hpp"

#include <cctype>

#include "cli/interrupt.hpp"

namespace ddlrepl::cli::clone {

std::string slot_name_for(const std::string& subscription) {
  std::string name;
  for (const unsigned char c : subscription) name += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '_';
  return name;
}

int free_slots(Connection& publisher) {
  return std::stoi(
      publisher.value("SELECT current_setting('max_replication_slots')::int - count(*) FROM pg_replication_slots"));
}

// A base backup's sender has no database either.
bool needs_failover_slots(Connection& publisher) {
  return publisher.major() >= kFirstWithFailoverSlots && publisher.holds(R"(
    EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT temporary) OR
    EXISTS (SELECT FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid) WHERE datid IS NULL AND r.state IS DISTINCT FROM 'backup'))");
}

// A command that is cut short may have made the slot all the same. One that the server refused has not, and a slot of
// that name is then someone else's.
void CloneSlot::create_as(const std::string& name, const std::function<void()>& command) {
  check_interrupt();
  to_drop_.push_back(name);
  try {
    command();
  } catch (const CommandFailure& failure) {
    if (!failure.first().sqlstate.empty()) to_drop_.pop_back();
    throw;
  }
}

std::string CloneSlot::create(int lock_timeout) {
  Connection& sender = sender_.emplace(publisher_.connect({{"replication", "database"}}));
  sender.query("SET lock_timeout = " + std::to_string(lock_timeout * 1000));
  fails_over_ |= needs_failover_slots(sender);
  const bool is_taken =
      sender.holds("count(*) > 0 FROM pg_replication_slots WHERE slot_name = " + sender.literal(name_));
  if (is_taken || free_slots(sender) >= 2) temporary_ = "ddlrepl_clone_" + std::to_string(sender.backend_pid());
  std::string snapshot;
  create_as(temporary_.empty() ? name_ : temporary_, [&] {
    const std::string slot = temporary_.empty() ? sender.identifier(name_) : temporary_ + " TEMPORARY";
    const ResultRow made = sender.query("CREATE_REPLICATION_SLOT " + slot + " LOGICAL pgoutput EXPORT_SNAPSHOT").at(0);
    position_ = made.at(1);
    snapshot = made.at(2);
  });
  return snapshot;
}

void CloneSlot::end_snapshot() { sender_.value().query("IDENTIFY_SYSTEM"); }

void CloneSlot::make_permanent() {
  if (!temporary_.empty()) {
    Connection connection = publisher_.connect();
    create_as(name_, [&] {
      connection.query("SELECT pg_copy_logical_replication_slot($1, $2, false)", {temporary_, name_});
    });
    sender_.value().query("DROP_REPLICATION_SLOT " + temporary_);
  }
  // A temporary slot cannot be a failover slot.
  if (fails_over_)
    sender_.value().query("ALTER_REPLICATION_SLOT " + sender_.value().identifier(name_) + " (FAILOVER true)");
  sender_.reset();
}

void CloneSlot::drop_all() {
  const CleaningUp cleaning_up;
  sender_.reset();
  Connection connection = publisher_.connect();
  const std::string remaining = " FROM pg_replication_slots WHERE slot_name = ANY ($1)";
  for (int round = 0; connection.holds("count(*) > 0" + remaining, {array_of(to_drop_)}); round++) {
    if (round == 300) fail({.text = "it is still in use"});
    // A temporary slot goes when its sender does.
    connection.query("SELECT pg_drop_replication_slot(slot_name)" + remaining + " AND NOT active AND NOT temporary",
                     {array_of(to_drop_)});
    wait_briefly();
  }
}

CloneSlot::~CloneSlot() {
  try {
    if (!to_drop_.empty()) drop_all();
  } catch (const std::exception& error) {
    if (!core::contains(to_drop_, name_)) return;
    print_message("warning",
                  Problem{.text = "could not drop replication slot " + in_quotes(name_) + ", which holds WAL",
                          .hint = "Run on the publisher: SELECT pg_drop_replication_slot('" + name_ + "');",
                          .detail = error.what()});
  }
}

}  // namespace ddlrepl::cli::clone
