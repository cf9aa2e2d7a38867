// Which of the subscriber's tables hold the publisher's rows, as ddlrepl.followed_tables says.
#pragma once

#include "cli/follow/workplace.hpp"

namespace ddlrepl::cli::follow {

// Whose rows a table holds. A partition that is not listed goes by its nearest ancestor that is.
enum class Rows {
  own,
  publishers,
  uncopied,  // It waits for a copy, and the stream's rows are passed over until then.
  stale,     // It has left the publication.
  mixed,     // Likewise, and some rows may be the subscriber's own.
};

struct LocalTable {
  std::string oid;
  std::string name;  // ready for SQL
  std::string owner;
  bool is_partitioned = false;
  Rows rows = Rows::own;

  bool has_left() const { return rows == Rows::stale || rows == Rows::mixed; }
  // For FROM. A table that others inherit from has only its own rows.
  std::string alone() const { return (is_partitioned ? "" : "ONLY ") + name; }
};

std::optional<LocalTable> find_table(Workplace& place, const core::QualifiedName& name);
LocalTable table_with_oid(Workplace& place, const std::string& oid);

// The table itself, or the partitions that hold its rows.
std::vector<LocalTable> storing_tables(Workplace& place, const LocalTable& table);

void set_rows(Workplace& place, const LocalTable& table, Rows rows);

long long count_rows(Workplace& place, const LocalTable& table);
bool has_rows(Workplace& place, const LocalTable& table);

// For a table that has left the publication: whether it may have rows that never were the publisher's.
bool may_have_own_rows(Workplace& place, const LocalTable& table);

// Takes their OIDs. No foreign key is checked.
void empty_tables(Session& target, const Strings& tables, bool restarts_sequences = false);

}  // namespace ddlrepl::cli::follow
