// A subscriber computes generated columns itself, so a locale or a time zone that such a column uses has to work as the
// publisher's does. Names and versions say little about that, so both nodes are given the same sample to work on.
#pragma once

#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

// Says why, if a generated column or a partition key of these tables or their partitions could get other values than on
// the publisher.
std::optional<pg::Message> find_other_locale(Oid subscription, const std::vector<Oid>& tables,
                                             const LazyPublisher& publisher);

// Records a gap if a locale has worked alike, and no longer does. An operating system's new locales take effect when a
// server restarts, and so does the subscription's worker then.
void look_at_locales(const Subscription& subscription, const Publisher& publisher);

}  // namespace ddlrepl::subscription
