#include "core/newer_sql.hpp"

#include <map>

#include "core/rules.hpp"

namespace ddlrepl::core {
namespace {

constexpr int kFirstWithVirtualColumns = 18;

// By the major version that brought them.
const std::map<int, Strings>& newer_phrases() {
  static const std::map<int, Strings> phrases = {
      {15,
       {"NULLS NOT DISTINCT", "NULLS DISTINCT", "SECURITY_INVOKER", "UNLOGGED SEQUENCE", "MERGE INTO",
        "SET ACCESS METHOD"}},
      {16,
       {"IS JSON", "IS NOT JSON", "JSON_ARRAY (", "JSON_ARRAYAGG (", "JSON_OBJECTAGG (", "STORAGE DEFAULT",
        "WITH INHERIT TRUE", "WITH INHERIT FALSE", "WITH SET TRUE", "WITH SET FALSE"}},
      {17,
       {"JSON_TABLE (", "JSON_QUERY (", "JSON_VALUE (", "JSON_EXISTS (", "JSON_SCALAR (", "JSON_SERIALIZE (",
        "SET EXPRESSION AS", "MAINTAIN ON", "AT LOCAL", "STATISTICS DEFAULT", "ON LOGIN EXECUTE"}},
      {18, {"WITHOUT OVERLAPS", "NOT ENFORCED", "ON LARGE OBJECTS"}}};
  return phrases;
}

// `open` is the opening parenthesis of a call.
int count_arguments(const Tokens& tokens, std::size_t open) {
  const std::size_t close = closing_parenthesis(tokens, open);
  int count = close > open + 1 && !is_word(tokens, open + 1, "*") ? 1 : 0;
  int depth = 0;
  for (std::size_t i = open + 1; i < close; i++) {
    const std::string& word = tokens[i].word;
    if (word == "(" || word == "[") depth++;
    if (word == ")" || word == "]") depth--;
    if (word == "," && depth == 0) count++;
  }
  return count;
}

bool begins_virtual_column(const Tokens& tokens, std::size_t at) {
  return is_word(tokens, at, "always") && is_word(tokens, at + 1, "as") && is_word(tokens, at + 2, "(") &&
         !is_word(tokens, closing_parenthesis(tokens, at) + 1, "stored");
}

}  // namespace

Strings unknown_to(const OlderServer& server, const std::string& text, const Tokens& tokens) {
  Strings unknown;
  std::string words = " ";
  std::string schema;
  for (std::size_t i = 0; i < tokens.size(); i++) {
    const std::string written(tokens[i].span.in(text));
    const bool is_string = written.ends_with('\'') || written.starts_with('$');
    words += (is_string ? "'" : normal_words(written)) + ' ';
    if (server.major < kFirstWithVirtualColumns && begins_virtual_column(tokens, i))
      add_all(unknown, {"virtual generated columns"});
    if (is_string || is_word(tokens, i, ".")) continue;
    const std::string name = own_name({.identity = written});
    const bool may_be_built_in = i == 0 || !is_word(tokens, i - 1, ".") || schema == "pg_catalog";
    schema = name;
    if (!may_be_built_in) continue;
    if (server.lacks.contains(name)) add_all(unknown, {name});
    if (is_word(tokens, i + 1, "(") &&
        server.lacks.contains(name + '/' + std::to_string(count_arguments(tokens, i + 1))))
      add_all(unknown, {name + "()"});
  }
  for (const auto& [major, phrases] : newer_phrases()) {
    for (const std::string& phrase : phrases) {
      if (server.major < major && words.find(' ' + phrase + ' ') != std::string::npos)
        unknown.push_back(phrase.substr(0, phrase.find(" (")));
    }
  }
  return unknown;
}

}  // namespace ddlrepl::core
