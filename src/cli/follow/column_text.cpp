#include "cli/follow/column_text.hpp"

namespace ddlrepl::cli::follow {
namespace {

// The expression ends where the column's next constraint begins. The grammar allows no AND, OR or NOT in it, except
// between parentheses or between CASE and END.
WordRange expression_at(const SqlWords& words, std::size_t first, std::size_t limit) {
  int open_cases = 0;
  std::size_t at = first;
  for (; at < limit; at++) {
    if (!words.is_outermost(at) || words.are(at - 1, ".")) continue;
    if (words.are(at, "case")) open_cases++;
    if (words.are(at, "end")) open_cases--;
    const char before = words.written(at - 1).back();
    const bool awaits_operand = at == first || words.is_any(at - 1, "is from ::") ||
                                std::string_view("+-*/<>=~!@#%^&|`?").find(before) != std::string_view::npos;
    if (open_cases == 0 && !awaits_operand &&
        words.is_any(at, "constraint not null check unique primary references generated collate deferrable initially"))
      break;
  }
  return {first, at};
}

}  // namespace

std::vector<AddedColumn> added_columns(const SqlWords& words, const AlterTable& alter) {
  std::vector<AddedColumn> columns;
  for (const WordRange& subcommand : alter.subcommands) {
    std::size_t at = subcommand.first + 1;
    if (!words.are(subcommand.first, "add") || words.is_any(at, "constraint check unique primary foreign not") ||
        (words.are(at, "exclude") && words.is_any(at + 1, "( using")))
      continue;
    if (words.are(at, "column")) at++;
    if (words.are(at, "if not exists")) at += 3;
    AddedColumn& column = columns.emplace_back(AddedColumn{words.name(at), subcommand});
    while ((at = words.find("default", {at + 1, subcommand.end})) + 1 < subcommand.end)
      if (!words.is_any(at - 1, "by set storage compression ."))
        column.default_value = expression_at(words, at + 1, subcommand.end);
  }
  return columns;
}

std::vector<WordRange> conversions(const SqlWords& words, const AlterTable& alter) {
  std::vector<WordRange> expressions;
  for (const WordRange& subcommand : alter.subcommands) {
    const std::size_t at = words.find("using", subcommand);
    if (words.are(subcommand.first, "alter") && at + 1 < subcommand.end)
      expressions.push_back({at + 1, subcommand.end});
  }
  return expressions;
}

}  // namespace ddlrepl::cli::follow
