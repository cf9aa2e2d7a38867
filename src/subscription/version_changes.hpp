// Built-in functions that are immutable within a major version, and give other results in the next.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// The other node's major version. It is called only if that matters.
using OtherMajor = std::function<int()>;

// A clause for a message, if the expression uses something that has changed between the two versions.
std::string change_between_versions(Node* expression, const OtherMajor& other_major);

}  // namespace ddlrepl::subscription
