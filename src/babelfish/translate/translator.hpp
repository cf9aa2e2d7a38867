// Writes PostgreSQL's SQL for Babelfish's analysed expressions and queries. What it does not know, it does not guess:
// each function here may throw Untranslatable. Its parts lie in a file each, as the comments say.
#pragma once

#include "pg/nodes.hpp"
#include "babelfish/translate/support.hpp"
#include "babelfish/translate/types.hpp"

namespace ddlrepl::translate {

// A translated expression. It is a single term, so it needs no parentheses around it. A string is of type text or
// varchar and has its trailing blanks, and it names no collation: that is left to whatever compares it.
struct Term {
  std::string sql;
  Type type{};
  std::string column{};  // If the term is just a column, this is the column itself, with its own type and collation.
};
using Terms = std::vector<Term>;
std::string joined(const Terms& terms, const char* separator = ", ");

// A value as a constant of the subscriber's type.
Term constant(Datum value, bool is_null, const Type& type);

// The name of a table's or a view's column on the subscriber, quoted where need be.
std::string column_name(Oid relation, AttrNumber column);

class Translator {
 public:
  // Within a routine, expressions and queries can name more than they can in a view. A scope is asked first about each
  // expression and each item of FROM, and gives nothing for those that are not its own.
  class Scope {
   public:
    virtual ~Scope() = default;
    virtual std::optional<Term> term(Node* node) = 0;
    virtual std::optional<std::string> source_of(const RangeTblEntry* entry) = 0;
  };

  // `table` is the one whose columns an expression outside any query reads.
  explicit Translator(core::Strings& support, Oid table = InvalidOid) : support_(support), table_(table) {}
  Translator(core::Strings& support, Scope& scope) : support_(support), table_(InvalidOid), scope_(&scope) {}

  // expressions.cpp
  Term term(Node* node);
  std::string stored_value(Node* node);  // of a default or a computed column
  std::string collate(Oid collation);    // " COLLATE name", or nothing
  std::string sort_key(const Term& value, Oid collation);
  std::string padded(const std::string& sql) { return fill("tsql.padded($1)", {{sql}}); }  // a char(n) as a string

  // queries.cpp
  std::string select(const Query* query);  // or any other statement that reads or writes rows
  const std::set<Oid>& relations_read() const { return relations_; }

 private:
  struct Level {
    const Query* query;
    core::Strings aliases{};                               // of its range table
    std::vector<std::pair<Node*, std::string>> grouped{};  // the strings that it groups by, and their keys
    bool sees_groups = false;  // What is being translated comes after grouping, and is not inside an aggregate.
  };
  enum class Rounding { unknown, as_postgres, toward_zero };

  // expressions.cpp
  Terms terms(const List* nodes);
  Term dispatch(Node* node);
  Term column(const Var* var);
  Term choice(const CaseExpr* choice);
  Term with_placeholder(const Term& value, Node* node);
  std::string fill(const std::string& pattern, const Terms& arguments);  // $1 is the first; see Support::resolve

  // casts.cpp
  static bool is_conversion(const Node* node);
  std::optional<Term> fold(Node* node);
  Term cast(Node* node);
  Term cast_as_babelfish(const Term& value, Oid from, Oid to, int32 modifier);
  Term with_modifier(const Term& value, const FuncExpr* call);
  Term try_cast(const FuncExpr* call);
  Term attempt(const Term& value, const std::function<Term(const Term&)>& conversion);

  // conversions.cpp
  Term convert(const Term& value, const Type& to, Rounding rounding = Rounding::unknown);
  Term from_text(const Term& value, const Type& to);
  Term to_number(const Term& value, const Type& to, Rounding rounding);
  Term to_text(const Term& value);
  Term to_time(const Term& value, const Type& to);
  Term binary_cast(const Term& value, const FuncExpr* call);
  Term within_range(const Term& value);  // It fails for a value that its T-SQL type does not have.

  // styles.cpp
  Term styled_conversion(const FuncExpr* call);
  Term styled_text(const Term& value, int style, const std::string& declared);

  // operators.cpp
  Term operation(const OpExpr* operation);
  Term arithmetic(const std::string& name, const Terms& operands, const Type& result);
  Term like(const OpExpr* operation, const std::string& name);
  Term membership(const ScalarArrayOpExpr* test);
  std::pair<std::string, std::string> comparable(Oid comparison, Oid collation, const Term& left, const Term& right);

  // functions.cpp and dates.cpp
  Term call(const FuncExpr* call);
  std::optional<std::string> special_call(const std::string& name, const FuncExpr* call);
  std::optional<std::string> date_call(const std::string& name, const FuncExpr* call);

  // aggregates.cpp
  Term aggregate(const Aggref* call);
  Term window_call(const WindowFunc* call);
  std::string window(const WindowClause* window);
  Term finish_aggregate(Oid function, const Type& result, Oid collation, const Terms& arguments,
                        const std::function<std::string(const std::string&, const std::string&)>& invoke);

  // queries.cpp
  Term subquery(const SubLink* link);
  std::string plain_select(const Query* query);
  std::string select_from_keys(const Query* query, const std::string& keyed);
  std::string set_operation(Node* node, const SetOperationStmt* top, bool as_keys);
  std::string relation(const RangeTblEntry* entry);
  std::string from_item(Node* node);
  std::string from_and_where(const Query* query);
  std::string output(const Term& value, Oid collation);
  std::string sort_list(const List* clauses, const List* targets, bool with_direction);
  std::string limits(const Query* query);

  // openjson.cpp
  std::string table_function(const RangeTblEntry* entry);
  std::string openjson_with(const RangeTblFunction* function);

  // writes.cpp
  std::string insert(const Query* query);
  std::string update_or_delete(const Query* query);
  std::string returning(const Query* query);

  Support support_;
  Oid table_;
  Scope* scope_ = nullptr;
  std::vector<Level> levels_;
  std::optional<Term> placeholder_;  // what the operand of a simple CASE, or the column of a subquery, stands for
  std::set<Oid> relations_;
  int aliases_ = 0;
};

// The name of a function or operator that PostgreSQL or Babelfish has built in. It gives up on any other.
std::string built_in_function(Oid function);
std::string built_in_operator(Oid operation);

// The text of a constant string, which may have been cast; nothing for any other expression.
std::optional<std::string> constant_text(Node* node);

// Whether strings under the collation, or under the server's if there is none, have the code page 1252.
bool has_western_code_page(Oid collation);

Type type_of(const Node* expression);
Oid collation_of(const Node* expression);

template <class T>
Node* node_of(T* node) {
  return reinterpret_cast<Node*>(const_cast<std::remove_const_t<T>*>(node));
}

}  // namespace ddlrepl::translate
