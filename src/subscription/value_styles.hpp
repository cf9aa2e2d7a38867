// The publisher prints values under its database's settings, such as DateStyle, unless the subscriber asks for others.
// The server does that from PostgreSQL 15 on. A worker reads them under its own database's settings.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// On 14, this adds the same request to the subscription's connection string.
void ask_for_exact_values(Oid subscription);

// Makes workers read arrays and XML as they have been printed. Call it when the library is loaded.
void read_values_as_printed();

// Says so if a worker that lacks the library would take a null in an array for a word.
std::optional<pg::Message> find_misleading_setting();

}  // namespace ddlrepl::subscription
