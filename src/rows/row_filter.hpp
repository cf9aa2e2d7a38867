// Testing a table's rows as pgoutput does.
#pragma once

#include "catalog/publications.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace ddlrepl::rows {

// The condition under which the publication sends a row of this table, for ExecQual. Null if it sends all.
ExprState* row_filter_of(const catalog::Publication& publication, const pg::OpenRelation& table);

// A table's filter as it is now, in a form that outlasts a change of the publication.
class KeptFilter {
 public:
  KeptFilter(const catalog::Publication& publication, Oid table);

  bool operator==(const KeptFilter& other) const;
  int64 count_passing_rows(Oid table) const;

 private:
  std::string tree_;  // empty if all rows pass
};

}  // namespace ddlrepl::rows
