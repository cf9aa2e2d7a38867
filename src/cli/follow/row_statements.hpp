// The statements that store the rows of one of the publisher's tables, and what they need to know of it here.
#pragma once

#include "cli/follow/followed_tables.hpp"
#include "cli/follow/relaxations.hpp"

namespace ddlrepl::cli::follow {

// Names are ready for SQL.
struct TargetColumn {
  std::string name;
  std::string type;       // without a length, since a cast to that would cut a value short
  std::string full_type;  // with it
  std::string base_type;  // of a domain
  bool is_not_null = false;
  bool is_always_identity = false;
  bool has_plain_equality = false;  // Identical values are equal by the operator in pg_catalog.
  std::string equals{};             // the operator of the index that rows are found by, if it has this column
};

struct TargetTable : LocalTable {
  bool is_passed_over = false;  // Its rows are not stored. Nothing else is set then.
  bool is_of_extension = false;
  bool may_differ = false;      // A row that is missing here stops nothing.
  bool has_triggers = false;    // that fire for replicated rows
  bool has_other_keys = false;  // besides that by which rows are found
  bool runs_as_owner = false;   // Storing a row runs code that another role than the follower's has chosen.

  std::vector<TargetColumn> columns{};  // those that are sent, in their order
  std::vector<std::size_t> key{};       // those of them by which a row is found
  bool has_index = false;               // No two rows have the same key. Otherwise the identical row is searched for.
  std::vector<Relaxations::Pair> obstacles{};
};

// Stops if the table is missing, is not followed, or cannot take the rows.
TargetTable describe_table(Workplace& place, const SentTable& sent);

// For each row, a statement takes the old values of the table's key unless it inserts, and then the new values of these
// columns, in this order.
struct RowShape {
  Message::Kind kind = Message::Kind::insert;
  std::vector<std::size_t> required{};  // They cannot be assigned to, and the row must have those values already.
  std::vector<std::size_t> assigned{};

  auto operator<=>(const RowShape&) const = default;
};

// `value` gives the SQL for each of those values, counting from zero. Without an index there must be only one row.
std::string statement_for(const TargetTable& table, const RowShape& shape, std::size_t rows,
                          const std::function<std::string(std::size_t)>& value);

}  // namespace ddlrepl::cli::follow
