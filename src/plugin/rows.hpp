// The members of a row's record, in the shape of wal2json's format 2.
#pragma once

#include "plugin/tables.hpp"

namespace ddlrepl::plugin {

// Appends the table's name, and "columns" and "identity" as far as they are known. Either row may be null.
void append_row(std::string& out, DecodedTable& table, TupleDesc shape, HeapTuple old_row, HeapTuple new_row,
                const Options& options);

}  // namespace ddlrepl::plugin
