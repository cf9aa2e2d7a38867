// The words in which replay tells the DBA that a statement's outcome differs.
#pragma once

#include <cstdint>

#include "core/outcome.hpp"

namespace ddlrepl::core {

struct OutcomeReport {
  std::string text;
  std::string hint;
  std::string detail;
};

// There must be at least one difference.
OutcomeReport report_on(const std::vector<OutcomeDifference>& differences, std::int64_t event_id);

}  // namespace ddlrepl::core
