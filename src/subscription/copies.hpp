// Initial copies that are under way when DDL arrives. A copy reads the publisher at a later or earlier point than the
// stream, so it cannot be combined with a change to its table, and it cannot wait for one: it starts again.
#pragma once

#include "subscription/following.hpp"

namespace ddlrepl::subscription {

// Stops a table's copy and throws away what it has brought. Returns the state in which it starts again.
Following abandon_copy(const Subscription& subscription, Oid table, const Following& before, bool* emptied = nullptr);

class Copies {
 public:
  void interrupt(Oid table);  // and the copies of its partitions, children and partitioned ancestors
  void stop_all();
  void before_statement(Node* tree);
  void restart();

  bool starts_again(Oid table) const { return stopped_.contains(table); }

  // Empties the table alone, for a copy to fill it again.
  void empty(Oid table);

  const std::vector<Oid>& emptied() const { return emptied_; }

 private:
  const std::map<Oid, Following>& pending();
  void stop(Oid table);

  std::optional<std::map<Oid, Following>> pending_;
  std::map<Oid, Following> stopped_;
  std::vector<Oid> emptied_;
};

}  // namespace ddlrepl::subscription
