// The second stage of capture: which publications get a statement, and which get only a part of it.
#pragma once

#include "capture/statement.hpp"

namespace ddlrepl::capture {

// Fills in the publications and the parts of the statement's event.
void address(SchemaStatement& statement, const Touched& touched);

}  // namespace ddlrepl::capture
