// A publication that has a row filter on the bridge table is not sent the event that the publisher keeps, but a copy
// with only what it may see. The copy's origin begins with the publication's token, which is what the filter tests.
// The copies follow the event at once, and are deleted in the same transaction.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::core {

// It stands for a publication without giving away its name, which has to be in UTF-8.
std::string token_of(const std::string& publication);

inline std::string origin_of_copy(const std::string& token, const std::string& origin) { return token + ':' + origin; }

// If the event is a copy, moves the token from its origin to `copy_for`.
void recognize_copy(Event& event);

// Adds to a copy what another copy of the same event says.
void unite(Event& copy, const Event& other);

// Makes one event of all that a subscriber of several publications is sent of it.
class CopyCollector {
 public:
  // Returns false for a copy that is not needed, or that has to wait for another. `tokens` are the subscriber's.
  bool completes(Event& event, const Strings& tokens);

 private:
  std::string last_original_;
  std::optional<Event> waiting_;
};

}  // namespace ddlrepl::core
