// The report of what differs.
#pragma once

#include "core/comparer.hpp"

namespace ddlrepl::cli::diff {

using core::Difference;
using core::PropertyDifference;

std::string as_text(const std::vector<Difference>& differences);
std::string as_json(const std::vector<Difference>& differences);

}  // namespace ddlrepl::cli::diff
