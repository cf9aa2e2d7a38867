// CONVERT to a string, a date, a time or a datetime. Babelfish has procedural functions for these, which take a style.
// For any other type CONVERT is CAST, and the style counts for nothing.

#include <cstring>

#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate {
namespace {

constexpr int kNoStyle = -1;

// How a style shows a datetime, a date and a time, in the notation of to_char. Null has no translation.
// A field with ~ has a blank for its leading zero.
struct Style {
  std::vector<int> numbers;
  const char* datetime;
  const char* date;
  const char* time = nullptr;
};

const std::vector<Style>& styles() {
  static const std::vector<Style> all{
      {{kNoStyle}, "Mon ~DD YYYY ~HH12:MIAM", "YYYY-MM-DD", "HH24:MI:SS.US0"},
      {{0, 100}, "Mon ~DD YYYY ~HH12:MIAM", "Mon ~DD YYYY", "FMHH12:MIAM"},
      {{1}, "MM/DD/YY", "MM/DD/YY"},
      {{2}, "YY.MM.DD", "YY.MM.DD"},
      {{3}, "DD/MM/YY", "DD/MM/YY"},
      {{4}, "DD.MM.YY", "DD.MM.YY"},
      {{5}, "DD-MM-YY", "DD-MM-YY"},
      {{6}, "DD Mon YY", "DD Mon YY"},
      {{7}, "Mon DD, YY", "Mon DD, YY"},
      {{8, 24, 108}, "HH24:MI:SS", nullptr, "HH24:MI:SS"},
      {{9, 109}, "Mon ~DD YYYY ~HH12:MI:SS:MSAM", "Mon ~DD YYYY", "FMHH12:MI:SS.US0AM"},
      {{10}, "MM-DD-YY", "MM-DD-YY"},
      {{11}, "YY/MM/DD", "YY/MM/DD"},
      {{12}, "YYMMDD", "YYMMDD"},
      {{13, 113}, "DD Mon YYYY HH24:MI:SS:MS", "DD Mon YYYY", "HH24:MI:SS.US0"},
      {{14, 114}, "HH24:MI:SS:MS", nullptr, "HH24:MI:SS.US0"},
      {{20, 120}, "YYYY-MM-DD HH24:MI:SS", "YYYY-MM-DD", "HH24:MI:SS"},
      {{21, 25, 121}, "YYYY-MM-DD HH24:MI:SS.MS", "YYYY-MM-DD", "HH24:MI:SS.US0"},
      {{22}, "MM/DD/YY ~HH12:MI:SS AM", "MM/DD/YY", "~HH12:MI:SS AM"},
      {{23}, "YYYY-MM-DD", "YYYY-MM-DD"},
      {{101}, "MM/DD/YYYY", "MM/DD/YYYY"},
      {{102}, "YYYY.MM.DD", "YYYY.MM.DD"},
      {{103}, "DD/MM/YYYY", "DD/MM/YYYY"},
      {{104}, "DD.MM.YYYY", "DD.MM.YYYY"},
      {{105}, "DD-MM-YYYY", "DD-MM-YYYY"},
      {{106}, "DD Mon YYYY", "DD Mon YYYY"},
      {{107}, "Mon DD, YYYY", "Mon DD, YYYY"},
      {{110}, "MM-DD-YYYY", "MM-DD-YYYY"},
      {{111}, "YYYY/MM/DD", "YYYY/MM/DD"},
      {{112}, "YYYYMMDD", "YYYYMMDD"},
      {{126, 127}, "YYYY-MM-DD\"T\"HH24:MI:SS.MS", "YYYY-MM-DD", "HH24:MI:SS.US0"},
  };
  return all;
}

// Whether the text is a date, perhaps with a time, that reads the same in every style.
bool is_iso_date(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isdigit(c) != 0; }, '9');
  std::ranges::replace(text, 'T', ' ');
  return core::contains(
      {"99999999", "9999-99-99", "9999-99-99 99:99", "9999-99-99 99:99:99", "9999-99-99 99:99:99.999"}, text);
}

Node* read_as(const std::string& text, const Type& type) {
  return pg::guarded([&] {
    CoerceViaIO* cast = makeNode(CoerceViaIO);
    cast->arg = reinterpret_cast<Expr*>(
        makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(text.c_str()), false, false));
    cast->resulttype = type.base;
    return node_of(cast);
  });
}

[[noreturn]] void no_style(const Type& from, const char* to) {
  give_up("CONVERT of " + from.name() + " to " + to + " in this style");
}

bool counts_in_dollars() {
  const std::string locale = pg::str(PG(GetConfigOptionResetString("lc_monetary")));
  return locale == "C" || locale == "POSIX" || locale.starts_with("C.") || locale.starts_with("en_US");
}

}  // namespace

// `declared` is the type that is asked for, such as "character varying(30)". The caller cuts the result to it.
Term Translator::styled_text(const Term& value, int style, const std::string& declared) {
  const Type& from = value.type;
  if (from.family == Family::double_precision) no_style(from, "a string");
  if (from.name() == "money") {
    if (style < kNoStyle || style > 2 || !counts_in_dollars()) no_style(from, "a string");
    const std::string text = fill("tsql.format_money($1, $2)", {value, {std::to_string(std::max(style, 0))}});
    const std::size_t open = declared.find('(');
    return {open == std::string::npos ? text : "rpad(" + text + ", " + declared.substr(open + 1)};
  }
  // Babelfish ignores the style for every other type, even for datetime2 and smalldatetime.
  if (from.family != Family::datetime && from.family != Family::date && from.family != Family::time)
    return to_text(value);

  const auto found =
      std::ranges::find_if(styles(), [&](const Style& one) { return std::ranges::count(one.numbers, style) > 0; });
  if (found == styles().end()) no_style(from, "a string");
  const char* format = from.family == Family::date   ? found->date
                       : from.family == Family::time ? found->time
                                                     : found->datetime;
  if (format == nullptr) no_style(from, "a string");
  const Term pattern{pg::literal(format)};
  if (from.family == Family::time)
    return {fill("tsql.format_padded_date($1, $1, $2)", {convert(value, type_of(TIMESTAMPOID)), pattern})};
  const std::string rounded = from.family == Family::datetime ? "tsql.nearest_tick($1)" : "$1";
  const bool has_digits_only = std::strchr(format, '~') == nullptr && std::strstr(format, "Mon") == nullptr;
  if (has_digits_only) return {fill("tsql.format_date(" + rounded + ", $2)", {value, pattern})};
  return {fill("tsql.format_padded_date($1, " + rounded + ", $2)", {value, pattern})};
}

// The call's arguments are ([type,] value, is TRY_CONVERT [, style]).
Term Translator::styled_conversion(const FuncExpr* call) {
  const Type to = type_of(node_of(call));
  std::vector<Node*> arguments = pg::items<Node>(call->args);
  const std::string declared = to.is_string() ? constant_text(arguments.at(0)).value_or("") : "";
  if (to.is_string()) arguments.erase(arguments.begin());
  const bool tries = constant_text(arguments.at(1)) != "f";
  int style = kNoStyle;
  if (arguments.size() > 2) {
    const std::string digits = constant_text(arguments[2]).value_or("");
    if (digits.empty() || digits.size() > 3 || digits.find_first_not_of("0123456789") != std::string::npos)
      give_up("CONVERT in a style that is not a constant number");
    style = std::stoi(digits);
  }
  const bool is_plain = !to.is_string() && style == kNoStyle;
  if (const std::string text = is_plain && to.has_date() ? constant_text(arguments[0]).value_or("") : "";
      is_iso_date(text))
    return term(read_as(text, to));

  // CONVERT to datetime reads any value from its text. So do the other two if the value is of type text.
  const auto* printed = AS(CoerceViaIO, arguments[0]);
  if (printed != nullptr && is_plain && to.has_date() && type_of(node_of(printed->arg)).family == Family::date)
    arguments[0] = node_of(printed->arg);
  const bool reads_text = !to.is_string() && type_of(arguments[0]).base == TEXTOID;
  const bool is_iso = style == kNoStyle || style == 20 || style == 21 || style == 101 || style == 120 || style == 121;
  if (reads_text && (to.family != Family::datetime || !is_iso)) no_style(type_of(arguments[0]), to.name().c_str());

  const Oid from = PG(exprType(arguments[0]));
  const auto conversion = [&](const Term& value) -> Term {
    // Babelfish tells the types apart by their names, so a value of an alias type is just cast.
    if (to.is_string())
      return {(OidIsValid(value.type.alias) ? to_text(value) : styled_text(value, style, declared)).sql, to};
    if (reads_text) return within_range({fill("tsql.nearest_tick(tsql.to_moment($1, 'CONVERT'))", {value}), to});
    return cast_as_babelfish(value, from, to.base, -1);
  };
  const Term value = term(arguments[0]);
  return tries && !to.is_string() ? attempt(value, conversion) : conversion(value);
}

}  // namespace ddlrepl::translate
