// What a table had before the publisher sent all its rows again.
#pragma once

#include "cli/follow/followed_tables.hpp"
#include "core/table_change.hpp"

namespace ddlrepl::cli::follow {

// The keys of its rows, to see that each comes again, and the values of the columns that the publisher does not send.
// They are kept in a temporary table.
class KeptRows {
 public:
  enum class Expected { nothing, as_many, the_same };

  // The table must have rows. Stops if own values could end up in the wrong rows.
  KeptRows(Workplace& place, const core::TableChange& change, const LocalTable& table, Expected expected,
           std::size_t number);

  // When the last row has arrived. Unless `approved`, it stops if a row has not come again.
  void finish(bool approved);

 private:
  long long count_missing(const LocalTable& table, bool has_key);
  void restore_values(const LocalTable& table, const Strings& columns);
  std::string key_sql() const;

  Workplace* place_;
  std::string oid_;
  Expected expected_;
  std::string store_;  // empty if nothing had to be kept
  Strings key_;        // These are ready for SQL.
  Strings own_;
};

[[noreturn]] void refuse_loss_of_rows(const LocalTable& table, const std::string& why);

}  // namespace ddlrepl::cli::follow
