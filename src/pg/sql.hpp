// SQL text: quoting it, scanning it, and running ddlrepl's own.
#pragma once

#include "core/names.hpp"
#include "core/sql_text.hpp"
#include "pg/error.hpp"

namespace ddlrepl::pg {

std::string identifier(const std::string& name);
std::string qualified(const core::QualifiedName& name);
std::string literal(const std::string& text);
std::string identifier_list(const core::Strings& names);
core::Strings split_identifiers(const std::string& list);
std::string text_of(Datum text);
std::string text_of(Datum value, Oid type);
Datum to_text(const std::string& text);
Datum to_text_array(const core::Strings& texts);

struct Array {
  Oid element_type;
  std::vector<Field> elements{};
};

Array read_array(Datum array);
core::Strings names_in_array(Datum array);  // of text or name; fails on a null

// These use no query. The call is made even if the function is strict and an argument is null.
Oid find_function(const core::QualifiedName& name, const std::vector<Oid>& argument_types);
Field call(Oid function, const std::vector<Field>& arguments);

// The result of a function that has OUT parameters.
Datum result_row(FunctionCallInfo fcinfo, const std::vector<Field>& fields);

core::Tokens scan(const std::string& sql);
std::vector<RawStmt*> parse(const std::string& sql);

using Value = std::optional<std::string>;
using Rows = std::vector<core::Strings>;  // a null is an empty string

// Runs under OwnSettings, as the current role, uncaptured. Parameters are of type text.
Rows query(const std::string& sql, const std::vector<Value>& parameters = {});
core::Strings query_column(const std::string& sql, const std::vector<Value>& parameters = {});

// The result of a function that returns a table.
Datum result_rows(FunctionCallInfo fcinfo, const Rows& rows);

std::string in_utf8(const std::string& text);  // In a database without a known encoding, it stays as it is.

inline Oid to_oid(const std::string& digits) { return static_cast<Oid>(std::stoul(digits)); }

}  // namespace ddlrepl::pg
