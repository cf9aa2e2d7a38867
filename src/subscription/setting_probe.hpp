// Finds out whether a function that is marked immutable goes by a setting or the clock, by calling it under others.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

struct Probe {
  std::string goes_by;     // for a message: what changes the function's result, if anything does
  bool got_value = false;  // If not, the function has refused all the arguments that were tried, or answered with null.
};

// `call` is a function's or an operator's node. Its constant arguments stay, and samples take the others' places.
Probe probe_settings(const Node* call, Oid role);

}  // namespace ddlrepl::subscription
