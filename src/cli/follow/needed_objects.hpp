// Objects from outside a scope that it has come to need. Another follower, or the DBA, may have created them.
#pragma once

#include <functional>

#include "cli/follow/workplace.hpp"

namespace ddlrepl::cli::follow {

// `create` runs the publisher's definition, and is empty if there is none. Stops if the subscriber has another object
// of that name.
void provide_object(Session& session, const core::ObjectOutcome& wanted, const std::function<void()>& create);

}  // namespace ddlrepl::cli::follow
