// How Babelfish lays out a compiled routine in memory. It exports no header for this, so each struct here has the
// first fields of one of its own, as far as they are read. Only compiler.cpp may include this, and it first makes sure
// of the version.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::translate::routines::layout {

// Compare every struct with Babelfish's pltsql.h and pltsql-2.h before you add a version.
constexpr std::array kVersions{"4.3.0"};

enum class Kind : int {
  block = 0,
  assignment = 1,
  choice = 2,
  loop = 5,
  jump = 10,  // BREAK and CONTINUE
  return_value = 11,
  return_query = 13,
  sql = 16,
  open = 20,
  fetch = 21,
  close = 22,
  go_to = 28,
  print = 29,
  prologue = 30,
  try_catch = 32,
  call = 34,
  dynamic_sql = 35,
  system_call = 36,
  declare_table = 37,
  deallocate = 39,
  declare_cursor = 40,
  label = 41,
  raiserror = 42,
  throw_error = 43,
};

enum class DatumKind : int { scalar = 0, row = 1, table = 3 };

struct Text {
  const char* sql;
};

struct DataType {
  const char* name;
  Oid oid;
  int kind;
  int16 length;
  bool by_value;
  char category;
  Oid collation;
  bool is_array;
  int32 modifier;
};

struct DatumHead {
  DatumKind kind;
  int number;
  const char* name;
  int line;
  bool flags[2];
  const Text* initial;
};

struct Variable {  // a scalar or a table
  DatumHead head;
  const DataType* type;
};

struct Row {
  DatumHead head;
  const void* descriptor;
  int count;
  const void* names;
  const int* variables;
};

struct Head {
  Kind kind;
  int line;
};

struct WithList {  // a block, the prologue, and PRINT
  Head head;
  const char* label;
  const List* items;
};

struct WithText {  // both forms of RETURN
  Head head;
  const Text* text;
};

struct WithVariable {  // An assignment and DECLARE CURSOR have the text. OPEN, CLOSE and DEALLOCATE do not.
  Head head;
  int variable;
  const Text* text;
};

struct Choice {
  Head head;
  const Text* condition;
  const Head* then;
  const List* further_branches;
  const Head* otherwise;
};

struct Loop {
  Head head;
  const char* label;
  const Text* condition;
  const List* body;
};

struct Jump {
  Head head;
  bool is_break;
};

struct Sql {
  Head head;
  const Text* text;
  bool flags[3];
  const void* transaction;
  const Row* targets;
  bool more_flags[3];
  bool is_insert_exec;
};

struct Fetch {
  Head head;
  const Row* targets;
  int cursor;
  FetchDirection direction;
};

struct TryCatch {
  Head head;
  const char* label;
  const Head* body;
  const Head* handler;
};

struct Call {
  Head head;
  const Text* text;
  bool flag;
  const void* targets;
  int return_code;
  int count;
  const List* arguments;
};

struct Argument {
  const char* name;
  const Text* text;
  char mode;
  int variable;
};

struct DeclareTable {
  Head head;
  int variable;
  const char* type_name;
  const char* columns;
};

struct Raise {  // RAISERROR and THROW
  Head head;
  const List* arguments;
};

struct Function {
  const char* signature;
  Oid oid;
  TransactionId xmin;
  ItemPointerData place;
  int trigger_kind;
  Oid collation;
  const void* key_and_memory[2];
  Oid result;
  int result_length;
  char result_flags[6];
  int argument_count;
  int argument_variables[2100];
  int special_variables[5];
  const void* descriptor_and_tables[2];
  bool table_flags[2];
  int resolution;
  bool is_strict;
  int checks[2];
  int datum_count;
  const DatumHead* const* datums;
  Size size_of_datums;
  const Head* body;
};

// The hooks that a debugger may give to Babelfish. It writes the last two itself.
struct Plugin {
  void (*before_call)(void* state, Function* function);
  void* other_hooks[6];
};

}  // namespace ddlrepl::translate::routines::layout
