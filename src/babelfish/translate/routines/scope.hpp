// What the expressions and queries of one routine can name: its variables and tables, the values of the session, and
// other routines.
#pragma once

#include "babelfish/translate/routines/local_tables.hpp"
#include "babelfish/translate/routines/steps.hpp"

namespace ddlrepl::translate::routines {

// What a trigger is being translated for.
struct Firing {
  enum class Event { insert, update, remove };

  Oid table;
  Event event;
  std::set<AttrNumber> tested_columns{};  // by UPDATE(column); the translation fills this in
};

// The variable that says whether the statement has set this column.
inline std::string updated_variable(AttrNumber column) { return "\"@@updated " + std::to_string(column) + '"'; }

// What a translation of one routine gathers besides its text.
struct Needs {
  core::Strings support{};
  std::set<Oid> relations{};
  std::map<int, std::string> failing_lines{};  // with the error that Babelfish raises there
};

class RoutineScope : public Translator::Scope {
 public:
  RoutineScope(Analyzer& analyzer, Interface& interface, const FindRoutine& find_routine, Needs& needs, Firing* firing);

  Analyzer& analyzer() { return analyzer_; }
  const Source& source() const { return analyzer_.source(); }
  Interface& interface() { return interface_; }
  LocalTables& tables() { return tables_; }
  core::Strings& support() { return needs_.support; }
  bool is_trigger() const { return firing_ != nullptr; }

  std::string value(Node* expression);
  std::string statement(const Query* query);

  // The value as the variable, or anything of that type, gets it.
  std::string assigned(Node* value, Oid type, int32 modifier);
  std::string assignment(int variable, Node* value);  // a whole statement

  // An expression that stands for this SQL, which gives a value of that type.
  Node* stand_for(const std::string& sql, Oid type, int32 modifier = -1);

  const Variable& variable(int number) const;
  std::string name_of(int variable) const;
  bool is_assigned(int variable) const { return assigned_.contains(variable); }

  // A parameter's value within the limits of its T-SQL type. PostgreSQL keeps no length for a parameter.
  std::string fitted_parameter(int variable);
  void fit_parameters_where_they_are_read() { fits_parameters_ = true; }

  void note_failing_line(int line, const std::string& error) { needs_.failing_lines.emplace(line, error); }
  void use_relation(Oid relation);  // It has to be on the subscriber.

  const Interface& callee(Oid routine);
  bool is_recursive() const { return is_recursive_; }
  std::vector<Node*> arguments_of(const FuncExpr* call) const;  // in their order, with the defaults
  std::string argument(Node* value, const Interface::Parameter& parameter);

  // What the expressions have read and spoilt since the last call.
  Effects take_effects() { return std::exchange(effects_, {}); }

  std::vector<int> handlers;  // the numbers of the CATCH blocks that are being translated
  std::string current_error() const;

 private:
  std::optional<Term> term(Node* node) override;
  std::optional<std::string> source_of(const RangeTblEntry* entry) override;
  std::optional<Term> session_value(const FuncExpr* call);
  std::string is_updated(const FuncExpr* call);
  std::string call(const FuncExpr* call);
  void note_relations();

  Analyzer& analyzer_;
  Interface& interface_;
  const FindRoutine& find_routine_;
  Needs& needs_;
  Firing* firing_;
  LocalTables tables_;
  Translator translator_;
  Terms stand_ins_;
  std::set<int> assigned_;
  Effects effects_;
  bool fits_parameters_ = false;
  bool is_recursive_ = false;
};

// The subscriber's type for a variable or a result, and that for a parameter.
std::string variable_type(Oid type);
std::string parameter_type(Oid type);

}  // namespace ddlrepl::translate::routines
