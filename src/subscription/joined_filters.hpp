// A subscription of several publications gets the rows that pass any of their filters. So its share of a table changes
// when one of them gains or loses the table, or when the subscription gains or loses one of them. Nobody sends or takes
// back the rows that this concerns.
#pragma once

#include "core/table_change.hpp"
#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

// For a worker, and a table that it follows already. Stops replay if the event changes its share.
void require_same_share(const core::TableChange& table);

// Says so if the subscription would get other rows of one of these tables than through its earlier publications.
std::optional<pg::Message> find_other_share(const Subscription& subscription, const core::Strings& earlier,
                                            const std::vector<Oid>& tables, const Publisher& publisher);

}  // namespace ddlrepl::subscription
