// Extensions on a subscriber that has a follower.
#pragma once

#include "cli/follow/session.hpp"
#include "core/event.hpp"

namespace ddlrepl::cli::follow {

// Creates a schema as initdb creates the schema public, unless it is there.
void provide_schema(Session& target, const std::string& name);

// Stops unless they have the publisher's versions. Another major version of the server comes with other ones.
void require_versions(Session& target, const core::ExtensionVersions& versions);

}  // namespace ddlrepl::cli::follow
