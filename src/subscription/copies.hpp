// Initial copies that are under way when DDL arrives. A copy reads the publisher at a later or earlier point than the
// stream, so it cannot be combined with a change to its table, and it cannot wait for one: it starts again.
#pragma once

#include "catalog/publications.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::subscription {

// Stops a table's copy and throws away what it has brought. Returns the state in which it starts again.
Following abandon_copy(const Subscription& subscription, Oid table, const Following& before,
                       std::map<Oid, int64>* emptied = nullptr);

// Has this node's subscribers empty a table that has had so many rows, and whose copy will reach them by the stream.
core::TableChange entry_of_emptied(Oid table, int64 rows, const catalog::Publications& publications);

class Copies {
 public:
  void interrupt(Oid table);  // and the copies of its partitions, children and partitioned ancestors
  void stop_all();
  void before_statement(Node* tree);
  void restart();

  bool starts_again(Oid table) const { return stopped_.contains(table); }

  // Empties the table alone, for a copy to fill it again.
  void empty(Oid table);

  // The tables that have been emptied, each with the number of rows that it had.
  const std::map<Oid, int64>& emptied() const { return emptied_; }

 private:
  const std::map<Oid, Following>& pending();
  void stop(Oid table);

  std::optional<std::map<Oid, Following>> pending_;
  std::map<Oid, Following> stopped_;
  std::map<Oid, int64> emptied_;
};

}  // namespace ddlrepl::subscription
