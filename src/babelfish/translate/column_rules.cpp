// What a T-SQL type does to the values of a column, and PostgreSQL's does not: limits, rounding, padding and
// ROWVERSION.
//
// Each rule is a trigger, and not a check, because it must leave the publisher's rows alone. Babelfish itself stores
// some values that break these rules, such as a SMALLMONEY product that is too large.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/support.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
}

namespace ddlrepl::translate {

std::string derived_name(const std::string& name, const std::string& suffix) {
  const int length = static_cast<int>(name.size());
  if (name.size() + suffix.size() < NAMEDATALEN) return pg::identifier(name + suffix);
  const std::string end =
      '_' + std::to_string(hash_bytes(reinterpret_cast<const unsigned char*>(name.data()), length)) + suffix;
  const int room = NAMEDATALEN - 1 - static_cast<int>(end.size());
  return pg::identifier(name.substr(0, PG(pg_mbcliplen(name.c_str(), length, room))) + end);
}

void add_column_rules(const Piece& column, const Type& type, core::Pieces& pieces) {
  const std::string name = pg::split_identifiers(column.name).at(0);
  core::Strings statements;
  Support support(statements);

  // Without a condition, the trigger fires for every write, and not only for those that name the column.
  const auto add = [&](const char* suffix, const std::string& condition, const char* function,
                       const std::string& argument) {
    std::string definition = "BEFORE INSERT OR UPDATE" + (condition.empty() ? "" : " OF " + column.name) + " ON " +
                             column.qualified_table() + " FOR EACH ROW ";
    if (!condition.empty()) definition += "WHEN (" + substituted(condition, {"NEW." + column.name}) + ") ";
    definition += "EXECUTE FUNCTION " + support.resolve(function) + '(' + pg::literal(name) +
                  (argument.empty() ? "" : ", " + pg::literal(argument)) + ')';
    // A trigger stands in the way of a change to its column, so after any change it is another piece.
    pieces.push_back({.kind = PieceKind::column_rule,
                      .key = column.key + ' ' + column.column.type + ' ' + definition,
                      .parent = column.parent,
                      .schema = column.schema,
                      .table = column.table,
                      .name = derived_name(name, suffix),
                      .definition = definition,
                      .support = statements});
  };
  const auto adjust = [&](const std::string& condition, const std::string& value) {
    add("_tsql_adjust", condition, "tsql.adjust_value", substituted(support.resolve(value), {"($1)." + column.name}));
  };

  if (type.is_rowversion) return add("_tsql_renew", "", "tsql.renew_rowversion", "");
  const std::string length = type.family == Family::binary && type.length() ? std::to_string(*type.length()) : "";
  if (const std::string range = type.range(); !range.empty())
    add("_tsql_limit", "NOT (" + range + ')', "tsql.reject_value",
        type.name() + (length.empty() ? "" : '(' + length + ')'));
  if (type.family == Family::smalldatetime) adjust("$1 <> date_trunc('minute', $1)", "tsql.nearest_minute($1)");
  if (type.is_padded_binary() && !length.empty())
    adjust("octet_length($1) < " + length, "tsql.padded_binary($1, " + length + ')');
}

}  // namespace ddlrepl::translate
