// DATEPART, DATENAME, DATEADD and DATEDIFF. Babelfish's parser has given each part of a date one spelling.

#include "babelfish/translate/translator.hpp"

namespace ddlrepl::translate {
namespace {

using Parts = std::map<std::string, const char*>;

// The week and the weekday are missing, because they depend on SET DATEFIRST.
const Parts& extractions() {
  static const Parts all{
      {"year", "extract(year FROM $1)"},
      {"quarter", "extract(quarter FROM $1)"},
      {"month", "extract(month FROM $1)"},
      {"doy", "extract(doy FROM $1)"},
      {"day", "extract(day FROM $1)"},
      {"week", "extract(week FROM $1)"},  // This is ISO_WEEK.
      {"hour", "extract(hour FROM $1)"},
      {"minute", "extract(minute FROM $1)"},
      {"second", "trunc(extract(second FROM $1))"},
      {"millisecond", "(trunc(extract(milliseconds FROM $1)) % 1000)"},
      {"microsecond", "(extract(microseconds FROM $1) % 1000000)"},
  };
  return all;
}

const Parts& part_names() {
  static const Parts all{{"month", "tsql.format_date($1, 'FMMonth')"}, {"dow", "tsql.format_date($1, 'FMDay')"}};
  return all;
}

const Parts& intervals() {
  static const Parts all{
      {"year", "1 year"}, {"quarter", "3 months"}, {"month", "1 month"},   {"week", "7 days"},
      {"day", "1 day"},   {"dayofyear", "1 day"},  {"weekday", "1 day"},   {"dow", "1 day"},
      {"hour", "1 hour"}, {"minute", "1 minute"},  {"second", "1 second"}, {"millisecond", "1 millisecond"},
  };
  return all;
}

// DATEDIFF counts the boundaries between two moments. These give the number of the unit that a moment lies in.
const Parts& ordinals() {
  static const Parts all{
      {"year", "extract(year FROM $1)"},
      {"month", "(extract(year FROM $1) * 12 + extract(month FROM $1))"},
      {"day", "floor(extract(epoch FROM $1) / 86400)"},
      {"doy", "floor(extract(epoch FROM $1) / 86400)"},
      {"hour", "floor(extract(epoch FROM $1) / 3600)"},
      {"minute", "floor(extract(epoch FROM $1) / 60)"},
      {"second", "floor(extract(epoch FROM $1))"},
      {"millisecond", "floor(extract(epoch FROM $1) * 1000)"},
  };
  return all;
}

}  // namespace

std::optional<std::string> Translator::date_call(const std::string& name, const FuncExpr* call) {
  const bool is_difference = name == "datediff" || name == "datediff_big";
  if (!is_difference && name != "datepart" && name != "datename" && name != "dateadd") return std::nullopt;
  const std::string part = constant_text(static_cast<Node*>(linitial(call->args))).value_or("");
  const auto look_up = [&](const Parts& parts) -> std::string {
    if (!parts.contains(part)) give_up("function " + name + " of " + part);
    return parts.at(part);
  };
  const bool is_of_time = core::contains({"hour", "minute", "second", "millisecond", "microsecond"}, part);
  const Terms arguments = terms(call->args);
  const auto moment = [&](std::size_t position) {
    const Term& value = arguments.at(position);
    // A number counts the days since 1900, as in DATEADD(day, DATEDIFF(day, 0, moment), 0).
    if (name == "dateadd" && constant_text(static_cast<Node*>(llast(call->args))) == "0")
      return Term{"'1900-01-01'::timestamp"};
    if (!value.type.has_date() && (value.type.family != Family::time || name != "datepart" || !is_of_time))
      give_up("function " + name + " on " + value.type.name());
    return convert(value, type_of(TIMESTAMPOID));
  };
  if (name == "datepart") return fill(look_up(extractions()), {moment(1)});
  if (name == "datename")
    return fill(part_names().contains(part) ? part_names().at(part) : look_up(extractions()) + "::integer::text",
                {moment(1)});
  if (name == "dateadd") {
    const std::string sum = fill("($1 + $2 * '" + look_up(intervals()) + "'::interval)", {moment(2), arguments[1]});
    return convert({sum, type_of(TIMESTAMPOID)}, type_of(node_of(call))).sql;
  }
  const auto difference = [&](const std::string& ordinal) {
    return '(' + fill(ordinal, {moment(2)}) + " - " + fill(ordinal, {moment(1)}) + ')';
  };
  // For these two, Babelfish divides the months or the days.
  if (part == "quarter") return "div(" + difference(ordinals().at("month")) + ", 3)";
  if (part != "week") return difference(look_up(ordinals()));
  return fill("(div($1, 7) + ($1 % 7 >= 4)::integer)", {{difference(ordinals().at("day"))}});
}

}  // namespace ddlrepl::translate
