#include "core/matching.hpp"

#include <set>
#include <tuple>

namespace ddlrepl::core {
namespace {

using Place = std::tuple<std::string_view, std::string_view, std::string_view>;

Place place(const Object& object) { return {object.type, object.schema, object.table}; }

// The created objects of `objects` that `others` lacks, by place and in order of creation.
std::map<Place, std::vector<std::size_t>> unmatched(const std::vector<Object>& objects,
                                                    const std::vector<Object>& others) {
  std::set<std::pair<Place, std::string_view>> known;
  for (const Object& other : others)
    if (other.action == Action::created) known.emplace(place(other), other.identity);
  std::map<Place, std::vector<std::size_t>> result;
  for (std::size_t i = 0; i < objects.size(); i++)
    if (objects[i].action == Action::created && known.count({place(objects[i]), objects[i].identity}) == 0)
      result[place(objects[i])].push_back(i);
  return result;
}

}  // namespace

std::vector<Mismatch> mismatches(const std::vector<Object>& expected, const std::vector<Object>& actual) {
  std::vector<Mismatch> result;
  const auto missing = unmatched(expected, actual);
  if (missing.empty()) return result;
  auto spare = unmatched(actual, expected);
  for (const auto& [where, wanted] : missing) {
    const std::vector<std::size_t>& made = spare[where];
    for (std::size_t i = 0; i < wanted.size(); i++) {
      const bool paired = made.size() == wanted.size() && !expected[wanted[i]].name.empty();
      result.push_back({wanted[i], paired ? std::optional(made[i]) : std::nullopt});
    }
  }
  return result;
}

}  // namespace ddlrepl::core
