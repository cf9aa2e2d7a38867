// Partition functions and schemes. Babelfish writes them into its catalogs without a statement that a hook could see.
#pragma once

#include "babelfish/catalogs.hpp"

namespace ddlrepl::babelfish {

// Whether the statement puts a table or an index on a partition scheme, or may do so.
bool names_partition_scheme(const Node* tree);

// What this transaction has created and dropped, as T-SQL. Each change is returned once: the caller must send it.
std::vector<Change> unsent_partition_changes();

}  // namespace ddlrepl::babelfish
