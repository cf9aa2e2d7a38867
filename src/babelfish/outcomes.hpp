// The outcome check for the two statements whose replay ends in the publisher's state by other steps than it reports.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::babelfish {

// On the subscriber, after replay. `there` is the publisher's account.
void align_outcomes(const core::Event& event, core::Outcome& there, core::Outcome& here);

}  // namespace ddlrepl::babelfish
