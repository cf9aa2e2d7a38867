// OPENJSON, with and without a list of columns.

#include "babelfish/translate/translator.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate {
namespace {

struct JsonColumn {
  core::Strings keys{};  // as literals; there are none for the path $
  std::string most_characters = "NULL";
  bool is_json = false;
};

// Takes what stands before the next separator off the text, and the separator too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

std::string key_in(std::string_view step) {
  const bool is_quoted = step.size() > 2 && step.front() == '"' && step.back() == '"';
  if (is_quoted) step = step.substr(1, step.size() - 2);
  const auto fits = [&](unsigned char c) { return is_quoted ? c != '"' && c != '\\' : c == '_' || isalnum(c) != 0; };
  if (step.empty() || !std::ranges::all_of(step, fits)) give_up("this path of a column of OPENJSON");
  return std::string(step);
}

// Babelfish's grammar describes a column as in "$.a.b nvarchar(4000) AS JSON".
JsonColumn read_column(std::string_view description) {
  JsonColumn column{.is_json = description.ends_with(" AS JSON")};
  std::string_view path = take_until(description, ' ');
  if (take_until(path, '.') != "$") give_up("this path of a column of OPENJSON");
  while (!path.empty()) column.keys.push_back(pg::literal(key_in(take_until(path, '.'))));
  take_until(description, '(');
  if (!description.empty()) column.most_characters = std::to_string(std::stoi(std::string(description)));
  return column;
}

}  // namespace

std::string Translator::openjson_with(const RangeTblFunction* function) {
  const std::vector<Node*> arguments = pg::items<Node>(AS(FuncExpr, function->funcexpr)->args);
  const auto* descriptions = AS(ArrayExpr, arguments.at(2));
  if (descriptions == nullptr || list_length(descriptions->elements) != list_length(function->funccoltypes))
    give_up("this form of OPENJSON");
  core::Strings list;
  bool reads_whole_value = false;
  for (Node* description : pg::items<Node>(descriptions->elements)) {
    const JsonColumn column = read_column(constant_text(description).value_or(""));
    reads_whole_value |= column.keys.empty();
    const Term text{
        fill("tsql.json_column(element, ARRAY[$1]::text[], $2, $3)",
             {{core::join(column.keys, ", ")}, {column.most_characters}, {column.is_json ? "true" : "false"}}),
        type_of(TEXTOID)};
    const int position = static_cast<int>(list.size());
    const Oid type = list_nth_oid(function->funccoltypes, position);
    const Term value = cast_as_babelfish(text, TEXTOID, type, list_nth_int(function->funccoltypmods, position));
    list.push_back(output({value.sql, type_of(type)}, list_nth_oid(function->funccolcollations, position)));
  }
  return "LATERAL (SELECT " + core::join(list, ", ") +
         fill(" FROM tsql.json_rows($1, $2, $3) element)",
              {term(arguments[0]), term(arguments[1]), {reads_whole_value ? "true" : "false"}});
}

std::string Translator::table_function(const RangeTblEntry* entry) {
  const auto* function = AS(RangeTblFunction, linitial(entry->functions));
  const auto* call = AS(FuncExpr, function->funcexpr);
  if (call == nullptr || list_length(entry->functions) != 1 || entry->funcordinality) give_up("this function in FROM");
  const std::string name = built_in_function(call->funcid);
  if (name == "openjson_with") return openjson_with(function);
  if (name != "openjson_simple") give_up("function " + name);
  return fill(
      list_length(call->args) == 1 ? "tsql.json_members($1, chr(36))" : "tsql.json_members($1, coalesce($2, chr(36)))",
      terms(call->args));
}

}  // namespace ddlrepl::translate
