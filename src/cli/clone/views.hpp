// Filling the subscriber's materialized views.
#pragma once

#include "cli/clone/contents.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// Empties the view, runs `copy` while it accepts COPY FROM, and marks it as populated.
void fill_view(Connection& subscriber, const std::string& view, const std::function<void()>& copy);

// Refreshes those of `views` that the archive has and that were not copied. A view that would have to query a foreign
// server stays unpopulated, and a warning is returned for it.
std::vector<Problem> refresh_remaining_views(Connection& subscriber, const ArchiveContents& contents,
                                             const std::vector<PublishedTable>& views);

}  // namespace ddlrepl::cli::clone
