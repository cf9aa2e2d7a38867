// Whether the old primary could follow the new one, and whether publishing would harm the new one.
#pragma once

#include "cli/diff/compare.hpp"
#include "cli/findings.hpp"
#include "cli/switchover/checks.hpp"

namespace ddlrepl::cli::switchover {

void check_reverse(Findings& findings, SwitchoverNodes& nodes, const SwitchoverLink& link,
                   const CommandOptions& options);

// Fails if the new primary, being of a later version, would reject UPDATE of a table that it publishes, or would
// publish with `reverse`.
void require_updatable(SwitchoverNodes& nodes, bool reverse);

// Fails if the subscriber's own additions include a table or a column whose rows the old primary would be sent.
void require_way_back(Connection& new_primary, const std::vector<diff::Difference>& own_additions);

// The same from the catalogs, which also sees what --ignore hides, and the conditions on replica identities. The
// subscriber must have caught up, while no DDL runs.
void require_way_back(SwitchoverNodes& nodes);

}  // namespace ddlrepl::cli::switchover
