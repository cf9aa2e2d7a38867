// The replication slot on the publisher, which goes away unless the clone succeeds.
#pragma once

#include "cli/endpoint.hpp"

namespace ddlrepl::cli::clone {

// A subscription's name, in the characters that a slot's may have.
std::string slot_name_for(const std::string& subscription);

int free_slots(Connection& publisher);

constexpr int kFirstWithFailoverSlots = 17;

// Whether the server has standbys, and can keep a copy of a logical slot on them.
bool needs_failover_slots(Connection& publisher);

// Given room for two, the slot is temporary until the end, so that the server drops it even if this process is killed.
// So it is while another slot has its name, which the caller drops before make_permanent.
class CloneSlot {
 public:
  CloneSlot(const Endpoint& publisher, std::string name) : publisher_(publisher), name_(std::move(name)) {}
  CloneSlot(const CloneSlot&) = delete;
  CloneSlot& operator=(const CloneSlot&) = delete;
  ~CloneSlot();

  // Waits for running transactions, and returns the name of a snapshot taken where the slot's stream begins.
  std::string create(int lock_timeout);
  const std::string& name() const { return name_; }
  const std::string& position() const { return position_; }  // where its stream begins
  bool fails_over() const { return fails_over_; }
  void ask_for_failover() { fails_over_ = true; }  // even if the publisher has no standby now
  void end_snapshot();

  // Gives the slot its name, ready for a subscription. It is still dropped, unless kept.
  void make_permanent();
  void keep() { to_drop_.clear(); }

 private:
  void create_as(const std::string& name, const std::function<void()>& command);
  void drop_all();

  const Endpoint& publisher_;
  std::string name_;
  std::string position_;
  std::string temporary_;
  bool fails_over_ = false;
  std::optional<Connection> sender_;
  Strings to_drop_;
};

}  // namespace ddlrepl::cli::clone
