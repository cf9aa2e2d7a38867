// Translates a routine's statements, one by one. Its parts lie in a file each, as the comments say.
#pragma once

#include "babelfish/translate/routines/scope.hpp"

namespace ddlrepl::translate::routines {

class StatementTranslator {
 public:
  explicit StatementTranslator(RoutineScope& scope);

  // statements.cpp
  Steps translate(const std::vector<Statement>& statements);
  const std::set<int>& cursors() const { return opened_; }
  bool counts_rows() const { return counts_rows_; }

  // data_statements.cpp: a query whose columns have exactly the types that the routine returns
  std::string result_set(const Query* query);

 private:
  // statements.cpp
  void add(const Statement& statement, Steps& steps);
  void add_or_fail(const Statement& statement, Steps& steps);
  Step step(core::Strings code, Step::Kind kind = Step::Kind::plain);  // with the effects of its expressions
  Step counting(Step step, const std::string& rows) const;             // It sets @@ROWCOUNT to this.
  Step with_condition(Step::Kind kind, const Statement& statement);
  Step attempt(const Statement& statement);
  Step assignment(const Statement& statement);
  void add_return(const Statement& statement, Steps& steps);
  Step raise(const Statement& statement);
  Step use_cursor(const Statement& statement);
  void declare_table(const Statement& statement);
  std::string text_value(const std::string& expression);
  std::string integer_value(const std::string& expression);

  // data_statements.cpp
  void add_sql(const Statement& statement, Steps& steps);
  Step data_statement(Node* tree, const Statement& statement);
  Step select_into(SelectStmt* select, const std::string& text);
  Step write(const Query* query);
  core::Strings assign_last_row(const Query* query, const std::vector<int>& targets);
  core::Strings assign_from_row(const Query* query, const std::vector<int>& targets);
  std::string rows_of(const Query* query, const std::string& list);
  void note_target(Oid table, Effects& effects);
  void expect_columns(const ResultColumns& columns);

  // session_statements.cpp
  void add_transaction(const TransactionStmt* statement, Steps& steps);
  Step set_option(VariableSetStmt* statement, const std::string& text);
  Step table_statement(Node* tree, const std::string& text);

  // calls.cpp
  Step call(const Statement& statement);

  RoutineScope& scope_;
  Analyzer& analyzer_;
  const bool counts_rows_;     // The routine may read @@ROWCOUNT.
  const bool keeps_identity_;  // It may read SCOPE_IDENTITY() or @@IDENTITY.
  int line_ = 0;               // of the statement that is being translated
  int depth_ = 0;              // 1 for a statement that is in no IF, WHILE or TRY
  int numbered_ = 0;           // TRY blocks and ROLLBACKs so far
  std::string row_limit_;      // of SET ROWCOUNT
  bool has_transaction_ = false;
  std::map<int, const Query*> cursor_queries_;
  std::set<int> opened_;
};

// Any failure of `translate` becomes an UntranslatableLine, unless it has nothing to do with the routine.
void at_line(int line, const std::function<void()>& translate);
bool is_transient(const pg::Error& error);  // a cancel, or a lock that another session holds

std::string close_if_open(const std::string& cursor);

}  // namespace ddlrepl::translate::routines
