#include "core/outcome_text.hpp"

#include <algorithm>

namespace ddlrepl::core {
namespace {

using Kind = OutcomeDifference::Kind;

constexpr std::size_t kShownDifferences = 10;

std::string shown(const std::string& name, std::string value) {
  std::ranges::replace(value, '\n', name == property::kLabels ? ',' : ' ');
  return value.empty() ? "none" : '"' + value + '"';
}

std::string sentence_for(const OutcomeDifference& difference) {
  if (difference.kind == Kind::surplus)
    return "replay would create " + difference.object + ", which the publisher did not create";
  if (difference.kind == Kind::destroyed)
    return "replay would drop " + difference.object + ", which the publisher did not drop";
  return difference.object + " would differ in its " + difference.property + ": " +
         shown(difference.property, difference.there) + " on the publisher, but " +
         shown(difference.property, difference.here) + " here";
}

}  // namespace

OutcomeReport report_on(const std::vector<OutcomeDifference>& differences, std::int64_t event_id) {
  Strings more;
  for (std::size_t i = 1; i < std::min(differences.size(), kShownDifferences); i++)
    more.push_back("Also, " + sentence_for(differences[i]) + '.');
  if (differences.size() > kShownDifferences)
    more.push_back("There are " + std::to_string(differences.size() - kShownDifferences) + " more differences.");
  const bool destroys = differences.front().kind == Kind::destroyed;
  return {.text = sentence_for(differences.front()),
          .hint = std::string(destroys ? "Drop or change that object yourself"
                                       : "Make what the statement uses here like the publisher's") +
                  ", or accept the result with ddlrepl.approve(" + std::to_string(event_id) + ").",
          .detail = join(more, "\n")};
}

}  // namespace ddlrepl::core
