// What a new row of the bridge table means to a consumer.
#pragma once

#include "core/event.hpp"
#include "plugin/options.hpp"

namespace ddlrepl::plugin {

struct DecodedStatement {
  std::string members;                  // of its DDL record; empty when there is none
  std::vector<Oid> emptied;             // tables whose rows all follow again
  std::optional<core::TableRows> rows;  // some of those rows
};

// A row that cannot be read gives a record with "error", since failing would stop the slot for good.
DecodedStatement read_statement(HeapTuple row, TupleDesc shape, const Options& options);

}  // namespace ddlrepl::plugin
