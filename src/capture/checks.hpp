// The first stage of capture: whether a statement that has run needs an event, and can have one.
#pragma once

#include "capture/statement.hpp"

namespace ddlrepl::capture {

// Whether IF EXISTS or IF NOT EXISTS has made the statement do nothing, or it concerns only TOAST tables.
bool did_nothing(const SchemaStatement& statement, const Touched& touched);

// Fails if it is not known which objects the statement has changed, or if they are ddlrepl's own.
void check_subjects(const SchemaStatement& statement, const Touched& touched);

}  // namespace ddlrepl::capture
