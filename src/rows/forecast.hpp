// What can be told about the values that ALTER TABLE will compute, before it runs. Nothing here reads a row.
#pragma once

#include "pg/relations.hpp"
#include "rows/sameness.hpp"

namespace ddlrepl::rows {

// One ALTER COLUMN ... TYPE.
struct Conversion {
  std::string column;
  Sameness sameness = Sameness::same;
  bool keeps_text = false;  // Each value reads as it did before, as when an integer becomes a wider one.

  std::string reason() const;  // why the rows are sent again, if the values may differ
};

std::vector<Conversion> conversions_of(const AlterTableStmt* statement, const pg::OpenRelation& table);

std::string reason_for_new_column(const std::string& column);

// Why the statement will have to send the table's rows again; nothing if there is no such need, as far as can be told.
std::optional<std::string> foresee_resend(const AlterTableStmt* statement, const pg::OpenRelation& table);

// The tables whose rows the statement changes, which are the table and usually its descendants.
std::vector<Oid> altered_tables(const AlterTableStmt* statement, Oid table);

}  // namespace ddlrepl::rows
