// A connection to a subscription's publisher.
#pragma once

#include "pg/sql.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::subscription {

class Publisher {
 public:
  explicit Publisher(const Subscription& subscription);
  explicit Publisher(WalReceiverConn* borrowed) : connection_(borrowed), is_borrowed_(true) {}
  ~Publisher();
  Publisher(const Publisher&) = delete;

  bool connected() const { return connection_ != nullptr; }
  pg::Rows query(const std::string& sql, int columns) const;  // each of type text
  void drop_slot(const std::string& name) const;              // if it exists

  bool has_function(const std::string& name) const;  // of ddlrepl's, whose version may be older there
  std::string fingerprint() const;                   // see core/fingerprint.hpp

 private:
  WalReceiverConn* connection() const;

  WalReceiverConn* connection_;
  bool is_borrowed_ = false;
  std::string error_;
};

// It is called only if there is something to ask.
using LazyPublisher = std::function<const Publisher&()>;
LazyPublisher connect_when_asked(Oid subscription);

std::string copy_slot_name(Oid subscription, Oid table);

}  // namespace ddlrepl::subscription
