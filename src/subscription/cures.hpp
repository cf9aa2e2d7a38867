// What a DBA can do about an error that has ended a subscription's worker.
#pragma once

#include "core/failure.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// For errors of rows, copies and connections. The server's own hint is used if there is no better one.
std::string cure_for(core::FailureKind kind, const ErrorData& error);

// Whether the error says that there is nothing of some name.
bool is_about_missing_object(const ErrorData& error);

// If the error arose from a name in a function's body, this explains the search path. Otherwise it is empty.
std::string cure_for_function(const ErrorData& error);

}  // namespace ddlrepl::subscription
