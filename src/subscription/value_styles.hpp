// The publisher prints values under its database's settings, such as DateStyle, unless the subscriber asks for others.
// The server does that from PostgreSQL 15 on.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// On 14, this adds the same request to the subscription's connection string.
void ask_for_exact_values(Oid subscription);

}  // namespace ddlrepl::subscription
