#include "core/printed_sql.hpp"

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

namespace ddlrepl::core {
namespace {

using SqlTokens = std::vector<std::string_view>;

bool in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80; }

// The server prints keywords in capitals, and quotes names that have any.
bool is_name(std::string_view token) {
  return !token.empty() && (token[0] == '"' || token[0] == '_' || (token[0] >= 'a' && token[0] <= 'z'));
}

std::size_t token_length(std::string_view text) {
  const char first = text[0];
  std::size_t end = 1;
  if (first == '\'' || first == '"') {
    end = 0;
    while (end < text.size() && text[end] == first) end = std::min(text.find(first, end + 1), text.size() - 1) + 1;
  } else if (in_word(first)) {
    while (end < text.size() && in_word(text[end])) end++;
  } else if (text.substr(0, 2) == "::") {
    end = 2;
  }
  return end;
}

SqlTokens tokenize(std::string_view text) {
  SqlTokens tokens;
  while (!text.empty()) {
    const std::size_t length = token_length(text);
    if (text[0] != ' ' && text[0] != '\n') tokens.push_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return tokens;
}

std::string_view at(const SqlTokens& tokens, std::size_t i) { return i < tokens.size() ? tokens[i] : ""; }

// Where the type's name that starts at `i` ends, before any [].
std::size_t end_of_type(const SqlTokens& tokens, std::size_t i) {
  while (is_name(at(tokens, i)) || at(tokens, i) == ".") i++;
  if (at(tokens, i) != "(") return i;
  while (i < tokens.size() && tokens[i++] != ")") continue;
  while (is_name(at(tokens, i))) i++;
  return i;
}

// The commas of the list that opens at `i`, and then its closing bracket.
std::vector<std::size_t> ends_of_elements(const SqlTokens& tokens, std::size_t i) {
  std::vector<std::size_t> ends;
  for (int depth = 0; i < tokens.size(); i++) {
    if (tokens[i] == "[" || tokens[i] == "(") depth++;
    if (tokens[i] == "]" || tokens[i] == ")") depth--;
    if (depth == 0 || (depth == 1 && tokens[i] == ",")) ends.push_back(i);
    if (depth == 0) return ends;
  }
  return {};
}

// ARRAY[a, b]::text[] becomes ARRAY[a::text, b::text].
void move_casts_into_arrays(SqlTokens& tokens) {
  for (std::size_t i = 0; i < tokens.size(); i++) {
    if (tokens[i] != "ARRAY" || at(tokens, i + 1) != "[" || at(tokens, i + 2) == "]") continue;
    const std::vector<std::size_t> ends = ends_of_elements(tokens, i + 1);
    if (ends.empty() || at(tokens, ends.back() + 1) != "::") continue;
    const std::size_t end = end_of_type(tokens, ends.back() + 2);
    if (at(tokens, end) != "[" || at(tokens, end + 1) != "]") continue;
    const SqlTokens cast(tokens.begin() + ends.back() + 1, tokens.begin() + end);
    SqlTokens moved(tokens.begin(), tokens.begin() + i);
    for (std::size_t j = i, next = 0; j <= ends.back(); j++) {
      if (j == ends[next]) {
        moved.insert(moved.end(), cast.begin(), cast.end());
        next++;
      }
      moved.push_back(tokens[j]);
    }
    moved.insert(moved.end(), tokens.begin() + end + 2, tokens.end());
    tokens = std::move(moved);
  }
}

// Whether the label is the one that a cast to this type gets by itself.
bool is_type_label(std::string_view label, std::string_view first_word, std::string_view last_word) {
  constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
      {"character", "varchar"},     {"character", "bpchar"}, {"integer", "int4"},
      {"bigint", "int8"},           {"smallint", "int2"},    {"boolean", "bool"},
      {"timestamp", "timestamptz"}, {"double", "float8"},    {"real", "float4"},
      {"time", "timetz"},           {"bit", "varbit"}};
  if (label == first_word || label == last_word) return true;
  if (label.size() > 2 && label[0] == '"') label = label.substr(1, label.size() - 2);
  return label == first_word ||
         std::find(std::begin(kAliases), std::end(kAliases), std::pair(first_word, label)) != std::end(kAliases);
}

// Drops the last two words of 'a'::text AS text, of 1 AS "?column?", and of XMLSERIALIZE's NO INDENT.
void drop_defaults(SqlTokens& tokens) {
  for (std::size_t i = 0; i < tokens.size(); i++) {
    std::size_t as = i;
    bool needless = (tokens[i] == "AS" && at(tokens, i + 1) == "\"?column?\"") ||
                    (tokens[i] == "NO" && at(tokens, i + 1) == "INDENT");
    if (tokens[i] == "::") {
      const std::size_t end = end_of_type(tokens, i + 1);
      as = at(tokens, end) == "[" ? end + 2 : end;
      needless = at(tokens, as) == "AS" && as + 1 < tokens.size() &&
                 is_type_label(tokens[as + 1], tokens[i + 1], tokens[end - 1]);
    }
    if (needless) tokens.erase(tokens.begin() + as, tokens.begin() + as + 2);
  }
}

// Babelfish makes constants that have a collation. After pg_dump, each is a COLLATE clause, printed in parentheses.
void unwrap_collated_constants(SqlTokens& tokens) {
  for (std::size_t i = 0; i + 2 < tokens.size(); i++) {
    if (tokens[i] != "(" || tokens[i + 1][0] != '\'' || tokens[i + 2] != "::") continue;
    const std::size_t collate = end_of_type(tokens, i + 3);
    const std::size_t end = end_of_type(tokens, collate + 1);
    if (at(tokens, collate) != "COLLATE" || at(tokens, end) != ")") continue;
    tokens.erase(tokens.begin() + end);
    tokens.erase(tokens.begin() + i);
  }
}

SqlTokens canonical(std::string_view text) {
  SqlTokens tokens = tokenize(text);
  move_casts_into_arrays(tokens);
  drop_defaults(tokens);
  unwrap_collated_constants(tokens);
  return tokens;
}

// Only the names of users' objects are qualified with another schema than pg_catalog.
std::vector<std::string> essence_of(std::string_view sql) {
  const SqlTokens tokens = tokenize(sql);
  std::vector<std::string> essence;
  for (std::size_t i = 0; i < tokens.size(); i++) {
    const bool is_qualified = i > 1 && tokens[i - 1] == ".";
    if (is_qualified ? tokens[i - 2] == "pg_catalog" : tokens[i].find_first_of("'0123456789+-*/<>=~!@#%^&|?") != 0)
      continue;
    essence.push_back((is_qualified ? std::string(tokens[i - 2]) + '.' : "").append(tokens[i]));
    std::erase(essence.back(), '"');
  }
  return essence;
}

}  // namespace

bool same_essence(std::string_view a, std::string_view b) { return essence_of(a) == essence_of(b); }

bool same_sql(std::string_view a, std::string_view b) { return a == b || canonical(a) == canonical(b); }

bool same_sql_across_16(std::string_view older, std::string_view newer) {
  const SqlTokens a = canonical(older);
  const SqlTokens b = canonical(newer);
  std::size_t i = 0;
  for (std::size_t j = 0; j < b.size(); i++, j++) {
    if (is_name(at(a, i)) && at(a, i + 1) == "." && at(b, j + 1) != ".") i += 2;
    if (at(a, i) != b[j]) return false;
  }
  return i == a.size();
}

}  // namespace ddlrepl::core
