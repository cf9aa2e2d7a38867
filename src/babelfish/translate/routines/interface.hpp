// What a caller has to know of a translated routine.
#pragma once

#include "babelfish/translate/types.hpp"

namespace ddlrepl::translate::routines {

struct ResultColumn {
  std::string name;  // quoted
  std::string type;

  bool operator==(const ResultColumn&) const = default;
};
using ResultColumns = std::vector<ResultColumn>;

struct Interface {
  struct Parameter {
    std::string name;  // T-SQL's, with its @
    Oid type;
    std::string sql_type;
    bool is_output;
    bool is_table;
  };

  std::string name{};  // qualified and quoted
  std::vector<Parameter> parameters{};
  ResultColumns columns{};      // none unless it returns rows
  std::int32_t rank = 0;        // It is greater than that of any routine that it calls.
  bool writes = false;          // to a table that is not its own
  bool fails_half_way = false;  // It may fail after it has written something, which T-SQL would keep.
  bool needs_context = false;   // It wants to know of its caller's transaction, and of the error that is being handled.
  bool rolls_back = false;
  bool has_return_code = false;
};

// Throws Untranslatable if the routine has no translation.
using FindRoutine = std::function<const Interface&(Oid routine)>;

}  // namespace ddlrepl::translate::routines
