// Finds the columns whose values do not travel faithfully under all conditions. Few databases have one, so the search
// is made to be cheap enough for each event.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

enum class RareType {
  object_name,  // regclass and its like, which are stored as OIDs and sent as names
  money,        // which is sent as the sender's lc_monetary writes it
};

// At any depth. A generated column does not count, since its values are not sent.
bool holds(const FormData_pg_attribute& column, RareType type);

// Those of the tables that store the subscription's rows.
std::set<Oid> tables_that_hold(Oid subscription, RareType type);

// With the option `binary`, the name of an object is sent as the publisher's OID.
std::optional<pg::Message> find_oids_sent_in_binary(Oid subscription);

}  // namespace ddlrepl::subscription
