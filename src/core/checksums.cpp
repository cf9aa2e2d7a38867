#include "core/checksums.hpp"

#include <algorithm>

namespace ddlrepl::core {
namespace {

constexpr std::int32_t kNumberOfListedRows = -1;

}  // namespace

// 48 bits keep a subscriber's own rows from being taken for the publisher's.
RowGroup listed_row(std::uint64_t input_hash, std::uint64_t value_hash) {
  return {kNumberOfListedRows, 1, static_cast<std::int64_t>(input_hash >> 16),
          static_cast<std::uint32_t>(value_hash >> 8)};
}

bool lists_rows(const Checksum& checksum) {
  return !checksum.groups.empty() && checksum.groups.front().number == kNumberOfListedRows;
}

ChecksumComparison::ChecksumComparison(const Checksum& expected) : lists_rows_(lists_rows(expected)) {
  for (const RowGroup& group : expected.groups) unmatched_.emplace(std::pair(group.inputs, group.values), group);
}

void ChecksumComparison::add(const RowGroup& here) {
  const auto same = unmatched_.find({here.inputs, here.values});
  if (same != unmatched_.end() && same->second.rows == here.rows) return void(unmatched_.erase(same));
  has_other_rows_ = true;
  const auto alike = unmatched_.lower_bound({here.inputs, 0});
  if (alike != unmatched_.end() && alike->second.inputs == here.inputs && alike->second.rows == here.rows)
    inputs_with_other_values_.insert(here.inputs);
}

std::optional<ChecksumComparison::Fault> ChecksumComparison::fault(const std::string& subject) const {
  const auto differs = [&](const auto& theirs) { return inputs_with_other_values_.contains(theirs.second.inputs); };
  if (std::ranges::any_of(unmatched_, differs))
    return Fault{"this subscriber has computed other values than the publisher for " + subject,
                 "Make the functions, their settings and the locale agree with the publisher's, or accept the values "
                 "with ddlrepl.approve.",
                 "The statement's expression is marked immutable, but its checksum differs between the nodes."};
  if (lists_rows_ || unmatched_.empty() || !has_other_rows_) return std::nullopt;
  return Fault{"not all values that this subscriber has computed can be compared with the publisher's for " + subject,
               "If the statement's expression gives the same on both nodes, call ddlrepl.approve.",
               "The nodes have different rows, and the publisher has too many to list each.  Those that could be "
               "compared agree."};
}

}  // namespace ddlrepl::core
