// Makes logical decoding see a table's rows as inserts, without writing to the table.
//
// Decoding finds a change's table by the file that was written, in the catalogs as they were at that moment. So the
// table's row in pg_class names a scratch file while the rows are written there, and then its own file again. No other
// transaction ever sees the first of these two changes.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::rows {

class ScratchFiles {
 public:
  // Blocks the table's writers until the transaction ends, but not its readers. Returns the number of rows.
  uint64 log_rows_of(Oid table);

  // Call this after the last table. After an error, the rollback removes the files.
  void drop();

 private:
  Oid scratch_table_for(Relation table);

  struct InUse {
    Oid table = InvalidOid;
    int uses = 0;
  };

  // Tables share a scratch table, so that thousands of partitions do not need thousands of files and locks.
  std::map<std::pair<Oid, Oid>, InUse> by_tablespace_and_method_;
  std::vector<Oid> tables_;
};

}  // namespace ddlrepl::rows
