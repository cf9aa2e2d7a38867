#include "babelfish/translate/routines/source.hpp"

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/types.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "funcapi.h"
}

namespace ddlrepl::translate::routines {
namespace {

constexpr const char* kFacts = R"(
  SELECT d.name, e.definition::text, e.default_positions, e.flag_values & 1 <> 0, e.flag_values & 2 <> 0,
         CASE WHEN p.probin ^@ '{' THEN p.probin::json -> 'typmod_array' ->> -1 END
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    JOIN sys.babelfish_namespace_ext s ON s.nspname = n.nspname JOIN sys.babelfish_sysdatabases d USING (dbid)
    LEFT JOIN sys.babelfish_function_ext e ON e.funcname = p.proname AND e.nspname = n.nspname
  WHERE p.oid = $1::oid)";

// Babelfish keeps this much of a name that is too long, and adds a hash.
constexpr std::size_t kKeptOfLongName = 31;

int count_lines(const std::string& text) {
  const std::size_t end = text.find_last_not_of(" \t\r\n") + 1;
  return static_cast<int>(std::ranges::count(text.substr(0, end), '\n'));
}

void read_parameters(const pg::CatalogRow& row, const std::string& default_positions, Source& source) {
  Oid* types = nullptr;
  char** names = nullptr;
  char* modes = nullptr;
  const int count = PG(get_func_arg_info(SearchSysCacheCopy1(PROCOID, source.oid), &types, &names, &modes));
  for (int i = 0; i < count; i++) {
    const char mode = modes == nullptr ? PROARGMODE_IN : modes[i];
    if (mode == PROARGMODE_TABLE) continue;
    if ((mode != PROARGMODE_IN && mode != PROARGMODE_INOUT) || names == nullptr || names[i][0] != '@')
      give_up("a parameter of this kind");
    source.parameters.push_back({in_lower_case(names[i]), types[i], mode == PROARGMODE_INOUT});
  }
  const std::string tree = row.text(Anum_pg_proc_proargdefaults);
  if (tree.empty()) return;
  // T-SQL lets any parameter have a default, and not only the last ones.
  const std::vector<Node*> values = pg::items<Node>(AS(List, read_tree(tree)));
  if (default_positions.empty()) give_up("a default whose parameter is not known");
  const std::vector<Node*> positions = pg::items<Node>(AS(List, read_tree(default_positions)));
  for (std::size_t i = 0; i < values.size(); i++)
    source.parameters.at(intVal(positions.at(i))).default_value = values[i];
}

// Babelfish records the length of a string as it was written, and any other modifier as the server has it.
int32 modifier_of_result(Oid type, const std::string& recorded) {
  const int32 number = recorded.empty() ? 0 : std::stoi(recorded);
  if (number == 0 || number < -1) return -1;
  const bool has_length = core::contains({"varchar", "nvarchar", "bpchar", "nchar", "varbinary", "binary"},
                                         NameStr(pg::cached<Form_pg_type>(TYPEOID, type)->typname));
  return has_length ? std::max(number, 1) + VARHDRSZ : number;
}

bool is_word_character(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_'; }

// However a name is quoted, the text has each run of plain characters in it as a word.
bool has_word_of(const std::string& text, const std::string& whole_name) {
  const bool may_be_cut = whole_name.size() > 2 * kKeptOfLongName - MAX_MULTIBYTE_CHAR_LEN;
  const std::string name = in_lower_case(may_be_cut ? whole_name.substr(0, kKeptOfLongName / 2) : whole_name);
  const auto begin = std::ranges::find_if(name, is_word_character);
  const std::string word(begin, std::find_if_not(begin, name.end(), is_word_character));
  if (word.empty()) return true;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1))
    if ((at == 0 || !is_word_character(text[at - 1])) && (may_be_cut || !is_word_character(text[at + word.size()])))
      return true;
  return false;
}

}  // namespace

std::string in_lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(pg_ascii_tolower(static_cast<unsigned char>(c)));
  return text;
}

bool is_tsql(Oid routine) {
  const auto* row = pg::cached<Form_pg_proc>(PROCOID, routine);
  return row != nullptr && pg::str(PG(get_language_name(row->prolang, true))) == "pltsql";
}

Source read_source(Oid routine) {
  const pg::CatalogRow row = pg::cached_row(PROCOID, routine).value();
  const auto* form = row.form<Form_pg_proc>();
  const pg::Rows facts = pg::query(kFacts, {std::to_string(routine)});
  if (facts.size() != 1) give_up("a routine that is overloaded, or is in no logical database,");
  const core::Strings& fact = facts[0];
  if (form->prosecdef || row.field(Anum_pg_proc_proconfig)) give_up("a routine with a user or settings of its own");
  if (fact[3] == "f") give_up("a routine that was made under SET ANSI_NULLS OFF");

  Source source{.oid = routine,
                .owner = form->proowner,
                .name = pg::function_name(routine),
                .database = fact[0],
                .body = in_lower_case(row.text(Anum_pg_proc_prosrc)),
                .quoted_identifier = fact[4] != "f",
                .is_procedure = form->prokind == PROKIND_PROCEDURE,
                .is_trigger = form->prorettype == TRIGGEROID,
                .returns_rows = form->proretset,
                .is_volatile = form->provolatile == PROVOLATILE_VOLATILE,
                .result = form->prorettype};
  if (form->proisstrict) give_up("RETURNS NULL ON NULL INPUT");
  source.lines_before_body = std::max(0, count_lines(fact[1]) - count_lines(source.body));
  source.result_modifier = modifier_of_result(source.result, fact[5]);
  read_parameters(row, fact[2], source);
  return source;
}

bool may_name(Oid routine, const std::set<std::string>& names) {
  const auto row = pg::cached_row(PROCOID, routine);
  if (!row) return false;
  const std::string body = in_lower_case(row->text(Anum_pg_proc_prosrc));
  return std::ranges::any_of(names, [&](const std::string& name) { return has_word_of(body, name); });
}

}  // namespace ddlrepl::translate::routines
