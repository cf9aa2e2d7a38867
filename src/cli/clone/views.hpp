// Filling the subscriber's materialized views.
#pragma once

#include "cli/clone/contents.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// Empties the view, runs `copy` while it accepts COPY FROM, and marks it as populated.
void fill_view(Connection& subscriber, const std::string& view, const std::function<void()>& copy);

// Fills those of `views` that the archive has and that were not copied with the tables, in the subscriber's open
// transaction. A view that cannot be given the publisher's rows stays unpopulated, and a warning is returned for it.
std::vector<Problem> fill_remaining_views(Connection& publisher, Connection& subscriber, const PublicationScope& scope,
                                          const ArchiveContents& contents, const std::vector<PublishedTable>& views);

}  // namespace ddlrepl::cli::clone
