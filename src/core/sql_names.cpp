#include "core/sql_names.hpp"

#include <algorithm>

namespace ddlrepl::core {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kOperatorMarks = "+-*/<>=~!@#%^&|`?";
constexpr std::size_t kLongestNameInLiteral = 140;  // two names of 63 bytes, with their quotes

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) > 127;
}

bool is_name_part(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '$'; }

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return result;
}

// The name that a token spells, or nothing if it is not a name.
std::string name_in(std::string_view token) {
  if (token.size() > 2 && token.front() == '"' && token.back() == '"') {
    std::string name;
    for (std::size_t i = 1; i + 1 < token.size(); i += token[i] == '"' ? 2 : 1) name += token[i];
    return name;
  }
  return !token.empty() && is_letter(token.front()) && std::ranges::all_of(token, is_name_part) ? lowered(token) : "";
}

Mention mention_in_literal(std::string_view token) {
  const std::string_view inside = token.substr(1, token.size() - 2);
  const std::size_t dot = inside.find('.');
  if (dot == std::string_view::npos) return {"", name_in(inside), Mention::Use::literal};
  return {name_in(inside.substr(0, dot)), name_in(inside.substr(dot + 1)), Mention::Use::literal};
}

// Whether a name that follows this token is that of a table, although a parenthesis may come next. To look for a
// function of that name would leave an entry in a cache of the server's, which before 17 is searched from end to end.
bool introduces_table(const Tokens& tokens, std::size_t at) {
  return is_word(tokens, at, "table") || is_word(tokens, at, "references") ||
         (is_word(tokens, at, "exists") && is_word(tokens, at - 1, "not"));
}

std::string_view without_end(std::string_view text, std::string_view marks) {
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

}  // namespace

std::vector<Mention> mentions_in(std::string_view text, const Tokens& tokens) {
  // An index before the first token wraps around, and so is past the last one too.
  const auto token = [&](std::size_t i) { return i < tokens.size() ? tokens[i].span.in(text) : ""; };
  std::vector<Mention> mentions;
  for (std::size_t i = 0; i < tokens.size(); i++) {
    const std::string_view here = token(i);
    if (here.empty()) continue;
    const bool qualified = token(i - 1) == ".";
    const std::size_t before = qualified ? i - 3 : i - 1;
    Mention mention{qualified ? name_in(token(i - 2)) : "", name_in(here)};
    if (here.front() == '\'' && here.size() <= kLongestNameInLiteral && (token(i - 1) == "(" || token(i + 1) == "::"))
      mention = mention_in_literal(here);
    else if (here.find_first_not_of(kOperatorMarks) == std::string_view::npos)
      mention = {mention.schema, std::string(here), Mention::Use::operator_};
    else if (is_word(tokens, before, "collate"))
      mention.use = Mention::Use::collation;
    else if (token(i + 1) == "(" && !introduces_table(tokens, before))
      mention.use = Mention::Use::call;
    if (!mention.name.empty() && token(i + 1) != ".") mentions.push_back(std::move(mention));
  }
  std::ranges::sort(mentions);
  mentions.erase(std::unique(mentions.begin(), mentions.end()), mentions.end());
  return mentions;
}

Call find_call(std::string_view body, const QualifiedName& function) {
  std::string text = lowered(body);
  std::erase(text, '"');
  const std::string name = lowered(function.name);
  const std::string schema = lowered(function.schema);
  Call found = Call::none;
  for (auto at = text.find(name); !name.empty() && at != std::string::npos; at = text.find(name, at + 1)) {
    const std::size_t next = text.find_first_not_of(kSpace, at + name.size());
    if ((at > 0 && is_name_part(text[at - 1])) || next == std::string::npos || text[next] != '(') continue;
    std::string_view before = without_end(std::string_view(text).substr(0, at), kSpace);
    if (!before.ends_with('.')) {
      found = Call::bare;
      continue;
    }
    before = without_end(before.substr(0, before.size() - 1), kSpace);
    if (before.ends_with(schema) &&
        (before.size() == schema.size() || !is_name_part(before[before.size() - schema.size() - 1])))
      return Call::qualified;
  }
  return found;
}

}  // namespace ddlrepl::core
