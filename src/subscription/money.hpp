// An amount of the type money is stored as a whole number, and sent as the sender's lc_monetary writes it. A worker
// reads it by its own setting, and may take a decimal comma for a separator of thousands.
#pragma once

#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

bool receives_money(Oid subscription);

// Says why, if the subscription has such a column and the nodes write amounts differently.
std::optional<pg::Message> find_misread_money(const Subscription& subscription, const LazyPublisher& publisher);

// For a worker around an event, which may bring the first such column.
class MoneyCheck {
 public:
  MoneyCheck();

  // It fails if the nodes write amounts differently. At the first column it ends the worker, and the event comes again.
  void after_event() const;

 private:
  bool had_money_;
};

// Records a gap and returns its cause, if amounts may have been misread since a setting has changed.
std::optional<pg::Message> look_at_money(const Subscription& subscription, const Publisher& publisher);

}  // namespace ddlrepl::subscription
