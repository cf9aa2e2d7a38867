// Parses and analyses the T-SQL inside a routine as Babelfish does when it runs the routine, whatever the session's
// own database and settings are.
#pragma once

#include "babelfish/translate/routines/compiler.hpp"
#include "babelfish/translate/types.hpp"

namespace ddlrepl::translate::routines {

// A statement names a table or a view that Babelfish lacks, and so fails there whenever it is reached.
struct MissingRelation : Untranslatable {
  using Untranslatable::Untranslatable;
};

class Analyzer {
 public:
  explicit Analyzer(const Source& source);  // It compiles the routine.

  const Source& source() const { return source_; }
  const Compiled& compiled() const { return compiled_; }

  // Runs server code in T-SQL's dialect, as the routine's owner, and with its search path and settings.
  void in_tsql(const std::function<void()>& body) const;

  // The statements have physical names. It may throw MissingRelation.
  std::vector<Node*> parse(const std::string& text) const;

  // A variable becomes a Param, whose id is the variable's number plus one.
  Query* analyze(Node* statement, const std::string& text) const;
  Query* query(const std::string& text) const;
  Node* expression(const std::string& text) const;
  Node* expression(Node* parsed, const std::string& text) const;

  // The value as it is after an assignment to a variable of this type.
  Node* assigned(Node* value, Oid type, int32 modifier) const;

  // From now on the name, such as @t or #t, means this relation.
  void name_relation(const std::string& name, Oid relation) { relations_[name] = relation; }
  Oid relation_named(const std::string& name) const;  // InvalidOid if there is none

  void map_names(Node* node) const;  // those of this node alone

 private:
  bool is_surely_missing(const RangeVar* relation) const;
  void require_relations(Node* statement) const;
  void map_schema(List*& names, int other_parts) const;

  const Source& source_;
  std::map<std::pair<std::string, std::string>, std::string> schemas_;  // by logical database and logical name
  std::map<std::string, Oid> relations_;
  Compiled compiled_;
};

Param* make_parameter(int id, Oid type, int32 modifier);

}  // namespace ddlrepl::translate::routines
