// Whether an expression gives the same value on every node.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::rows {

enum class Sameness {
  same,
  doubtful,   // It is marked immutable, but may depend on the locale, the encoding, a zone, OIDs or a user's code.
  different,  // It is not immutable.
};

// The expression has been analyzed, and may be null.
Sameness sameness_of(Node* expression);

// The argument that names a time zone, if the node is a call that has one.
Node* zone_argument_of(Node* node);

}  // namespace ddlrepl::rows
