// Has Babelfish compile a routine, and copies the result into plain structures.
#pragma once

#include "babelfish/translate/routines/source.hpp"

namespace ddlrepl::translate::routines {

constexpr int kNoVariable = -1;

struct Variable {
  std::string name;  // in lower case; only a cursor's lacks the @
  Oid type;          // invalid for a table variable that lists its columns
  int32 modifier;
  bool is_table;
};

// Its expressions and queries are still T-SQL. An expression has the form SELECT ...
struct Statement {
  enum class Kind {
    assignment,
    choice,
    loop,
    break_loop,
    continue_loop,
    try_catch,
    return_value,
    return_query,
    sql,
    call,
    print,
    raiserror,
    throw_error,
    declare_table,
    declare_cursor,
    open,
    fetch,
    close,
    deallocate,
    other,  // Its text says what it is.
  };
  struct Output {
    std::string name;  // of the parameter; empty if the argument goes by its position
    std::size_t position;
    int variable;
  };

  Kind kind;
  int line;  // in the CREATE statement; 0 for the kinds that Babelfish gives none
  core::Strings texts{};
  int variable = kNoVariable;  // the one that it assigns or declares, a cursor, or the one for a return code
  std::vector<int> targets{};  // of SELECT @a = ..., and of FETCH
  std::vector<Output> outputs{};
  std::vector<Statement> body{};
  std::vector<Statement> alternative{};  // ELSE or CATCH
};

struct Compiled {
  std::map<int, Variable> variables;
  std::vector<Statement> body;
};

// Throws Untranslatable unless this is a version of Babelfish whose structures are known.
void require_known_version();

// Call this in a subtransaction that will be rolled back, while an Analyzer reads T-SQL.
Compiled compile(const Source& source);

}  // namespace ddlrepl::translate::routines
