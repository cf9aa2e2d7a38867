// What the catalogs say of a T-SQL routine.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::translate::routines {

struct Source {
  struct Parameter {
    std::string name;  // with its @
    Oid type;
    bool is_output;
    Node* default_value = nullptr;
  };

  Oid oid = InvalidOid;
  Oid owner = InvalidOid;
  core::QualifiedName name{};
  std::string database{};  // the logical one
  std::string body{};      // in lower case, for searching
  int lines_before_body = 0;
  bool quoted_identifier = true;
  bool is_procedure = false;
  bool is_trigger = false;
  bool returns_rows = false;
  bool is_volatile = false;
  std::vector<Parameter> parameters{};
  Oid result = InvalidOid;
  int32 result_modifier = -1;

  bool mentions(const char* lower_case_text) const { return body.find(lower_case_text) != std::string::npos; }
};

bool is_tsql(Oid routine);

// Throws Untranslatable for a routine with an option that has no translation.
Source read_source(Oid routine);

// Whether the routine's body may name an object with one of these names. It errs on the side of yes.
bool may_name(Oid routine, const std::set<std::string>& names);

std::string in_lower_case(std::string text);  // as far as it is ASCII

}  // namespace ddlrepl::translate::routines
