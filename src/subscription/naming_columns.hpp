// Columns of a type such as regclass, whose values are stored as OIDs and sent as names.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

bool can_name_an_object(const FormData_pg_attribute& column);

// Those of the tables that store the subscription's rows.
std::set<Oid> tables_with_naming_columns(Oid subscription);

// With the option `binary`, such a value is sent as the publisher's OID.
std::optional<pg::Message> find_oids_sent_in_binary(Oid subscription);

}  // namespace ddlrepl::subscription
