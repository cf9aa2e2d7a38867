// A connection to a subscription's publisher.
#pragma once

#include "pg/sql.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::subscription {

class Publisher {
 public:
  explicit Publisher(const Subscription& subscription);
  ~Publisher();
  Publisher(const Publisher&) = delete;

  bool connected() const { return connection_ != nullptr; }
  pg::Rows query(const std::string& sql, int columns) const;  // each of type text
  void drop_slot(const std::string& name) const;              // if it exists

  // The same through any connection to the same database of the same running server.
  std::string fingerprint() const;

 private:
  WalReceiverConn* connection() const;

  WalReceiverConn* connection_;
  std::string error_;
};

std::string copy_slot_name(Oid subscription, Oid table);

}  // namespace ddlrepl::subscription
