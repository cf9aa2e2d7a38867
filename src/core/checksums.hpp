// Comparing the values that each node has computed for itself, although a subscriber may rightly have other rows: for
// want of deletes, or from another writer.
//
// A small table's checksum lists each row, so all rows that both nodes have can be compared. That of a larger one puts
// them into groups by the hash of their other columns, and a group can be compared only if both have the same rows in
// it.
#pragma once

#include <set>

#include "core/table_change.hpp"

namespace ddlrepl::core {

inline constexpr std::size_t kMostListedRows = 10000;

// A row as a checksum lists it. The hash of its computed columns has that of its other columns as its seed.
RowGroup listed_row(std::uint64_t input_hash, std::uint64_t value_hash);
bool lists_rows(const Checksum& checksum);

// It is told of this node's rows if the checksum lists rows, and otherwise of its groups.
class ChecksumComparison {
 public:
  explicit ChecksumComparison(const Checksum& expected);
  void add(const RowGroup& here);

  struct Fault {
    std::string text;
    std::string hint;
    std::string detail;
  };

  // `subject` names the columns.
  std::optional<Fault> fault(const std::string& subject) const;

 private:
  bool lists_rows_;
  std::multimap<std::pair<std::int64_t, std::int64_t>, RowGroup> unmatched_;  // the publisher's, by their digests
  std::set<std::int64_t> inputs_with_other_values_;
  bool has_other_rows_ = false;
};

}  // namespace ddlrepl::core
