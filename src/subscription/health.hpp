// How a subscription is doing, for ddlrepl.status. This runs in the session that asks.
#pragma once

#include "core/failure.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// The event, row or commit that the subscription cannot get past, if there is one on record.
std::optional<core::Failure> current_failure(Oid subscription);

}  // namespace ddlrepl::subscription
