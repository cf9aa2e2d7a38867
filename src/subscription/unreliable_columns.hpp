// Generated columns whose values do not follow from the row alone, although their expressions are marked immutable.
// The stream has nothing that such values could be compared with, so they are found beforehand.
#pragma once

#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

void define_trust_in_generated_columns();  // when the library is loaded

// A new partition has its parent's columns, which the DBA may have accepted.
enum class Inherited { are_looked_at, are_known };

// Says why, if one of these tables or their partitions has such a column. The caller adds to the hint how to accept it.
std::optional<pg::Message> find_unreliable_column(const std::vector<Oid>& tables, const LazyPublisher& publisher,
                                                  Inherited inherited = Inherited::are_looked_at);

// Such a column becomes unreliable when other roles than the owner may write to the table.
bool has_column_that_shows_its_writer(Oid table);

}  // namespace ddlrepl::subscription
