// Values that ALTER TABLE puts into existing rows, where the subscriber might not compute the same ones.
#pragma once

#include "catalog/subjects.hpp"
#include "rows/forecast.hpp"
#include "rows/refusals.hpp"
#include "rows/sending.hpp"

namespace ddlrepl::rows {

// The stored generated columns for which a subscriber might compute other values than the table holds.
core::Strings doubtful_generated_columns(Oid table);

class NewValues {
 public:
  explicit NewValues(AlterTableStmt* statement);  // before it runs

  void note_column(Oid table, AttrNumber column);

  // Puts constants into the change's fills, and returns what else the tables need.
  std::map<Oid, Need> decide(const catalog::Effects& effects, const catalog::Publications& publications,
                             core::SchemaChange& change) const;

 private:
  struct NewColumn {
    Oid table;
    AttrNumber number;
    Oid file;  // the table's, before any rewrite
  };

  void decide_column(const NewColumn& column, std::map<Oid, Need>& needs, core::SchemaChange& change) const;
  void spread_to_parents(std::map<Oid, Need>& needs) const;
  core::Strings changed_columns() const;

  AlterTableStmt* statement_;
  std::vector<NewColumn> columns_;
  std::vector<Conversion> conversions_;
};

}  // namespace ddlrepl::rows
