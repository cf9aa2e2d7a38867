// The report of what differs.
#pragma once

#include "core/comparer.hpp"

namespace ddlrepl::cli::diff {

using core::Difference;
using core::PropertyDifference;

std::string as_text(const std::vector<Difference>& differences);

struct ReportedDifference {
  std::string database;  // with --all-databases
  Difference difference;
};

std::string as_text(const std::vector<ReportedDifference>& differences);
std::string as_json(const std::vector<ReportedDifference>& differences);

}  // namespace ddlrepl::cli::diff
