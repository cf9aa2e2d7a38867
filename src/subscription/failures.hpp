// Why a subscription is blocked, in a file under the data directory that outlives the rollback.
#pragma once

#include "core/event.hpp"
#include "core/failure.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Also records the errors of rows, in an apply worker that has the library loaded.
void record_row_failures();

// These two are for the apply worker, and use no catalog.
void record_failure(const core::Event* event, const ErrorData& error);
void record_success(const core::Event& event);

std::optional<core::Failure> current_failure(Oid subscription);
void forget_failure(Oid subscription);

}  // namespace ddlrepl::subscription
