#include "pg/analysis.hpp"

extern "C" {
#include "parser/analyze.h"
}

namespace ddlrepl::pg {

Query* analyze_with_variables(Node* statement, const char* source, Node* (*resolve)(ParseState*, ColumnRef*)) {
  return guarded([&] {
    ParseState* state = make_parsestate(nullptr);
    state->p_sourcetext = source;
    state->p_pre_columnref_hook = resolve;
    Query* query = transformStmt(state, statement);
    free_parsestate(state);
    return query;
  });
}

}  // namespace ddlrepl::pg
