// Finds the text of a statement that was already running when the library was loaded.
#pragma once

#include "capture/statement.hpp"

namespace ddlrepl::capture {

// Fails unless some statement in the running query strings parses to this very tree.
Source find_source(Node* tree);

}  // namespace ddlrepl::capture
