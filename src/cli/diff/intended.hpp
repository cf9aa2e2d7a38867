// The differences that a subscriber's rules have made on purpose.
#pragma once

#include "cli/diff/compare.hpp"
#include "core/rules.hpp"

namespace ddlrepl::cli::diff {

struct IntendedDifferences {
  std::vector<core::Rule> skipping_rules{};
  std::vector<core::ObjectName> skipped_objects{};

  // Takes out the differences, and the properties, that a skipped statement can have made.
  void remove_from(std::vector<Difference>& differences, const core::Schema& publisher,
                   const core::Schema& subscriber) const;
};

}  // namespace ddlrepl::cli::diff
