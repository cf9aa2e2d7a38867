// pg_dump puts a child table's inherited columns first, even those that its parent gained after the child was made.
// The order shows in SELECT *, in an INSERT without a column list, and in every value of the table's row type.
#pragma once

#include <cstdint>

#include "cli/connection.hpp"

namespace ddlrepl::cli::clone {

struct MisorderedChild {
  std::string name;
  Strings columns_to_move;  // Moving these to the end, one after the other, gives the publisher's order.
};

// By the table's OID.
std::map<std::uint32_t, MisorderedChild> find_misordered_children(Connection& publisher);

// The table must just have been created, so that it has no rows and nothing depends on it yet.
void restore_column_order(Connection& subscriber, const MisorderedChild& child);

}  // namespace ddlrepl::cli::clone
