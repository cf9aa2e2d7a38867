// A subscriber computes generated columns itself, so a locale that such a column uses has to work as the publisher's
// does. Names and versions of locales say little about that, so both nodes are given the same sample to work on.
#pragma once

#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

// Says why, if a generated column of these tables or their partitions could get other values than on the publisher.
// `publisher` is called only if there is something to ask.
std::optional<pg::Message> find_other_locale(const std::vector<Oid>& tables,
                                             const std::function<const Publisher&()>& publisher);

}  // namespace ddlrepl::subscription
