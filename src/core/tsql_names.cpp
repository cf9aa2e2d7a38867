#include "core/tsql_names.hpp"

#include <algorithm>
#include <optional>

#include "core/tsql_text.hpp"

namespace ddlrepl::core::tsql {
namespace {

constexpr std::size_t kLongestNameInLiteral = 400;  // three names of 128 characters, with their brackets

// What stands between the first and the last character. A doubled closing mark stands for itself.
std::string unquoted(std::string_view token) {
  std::string inside;
  for (std::size_t i = 1; i + 1 < token.size(); i += token[i] == token.back() ? 2 : 1) inside += token[i];
  return inside;
}

class Reader {
 public:
  Reader(std::string_view text, bool quoted_identifier) : text_(text), tokens_(scan(text, quoted_identifier)) {}

  const Tokens& tokens() const { return tokens_; }

  // Reads the name that begins at `at`, if one does, and moves on to its last part.
  std::optional<WrittenName> name_from(std::size_t& at) const {
    Strings parts{part(at)};
    if (parts.back().empty()) return std::nullopt;
    while (is_word(tokens_, at + 1, ".")) {
      parts.push_back(part(at + 2));
      at += parts.back().empty() ? 1 : 2;
    }
    if (parts.back().empty()) return std::nullopt;
    parts.insert(parts.begin(), 2, "");
    const auto last = parts.rbegin();
    return WrittenName{.database = last[2], .schema = last[1], .name = last[0]};
  }

 private:
  // Empty if the token is no name of an object.
  std::string part(std::size_t at) const {
    if (at >= tokens_.size()) return "";
    const std::string& word = tokens_[at].word;
    if (word.empty()) return unquoted(tokens_[at].span.in(text_));
    const auto first = static_cast<unsigned char>(word.front());
    return (first >= 'a' && first <= 'z') || first == '_' || first >= 0x80 ? word : "";
  }

  std::string_view text_;
  Tokens tokens_;
};

std::optional<WrittenName> name_in_literal(std::string_view token) {
  if (token.size() > kLongestNameInLiteral) return std::nullopt;
  const std::string inside = unquoted(token.substr(token.find_first_of("'\"")));
  const Reader reader(inside, true);
  std::size_t last = 0;
  std::optional<WrittenName> name = reader.name_from(last);
  if (!name || last + 1 != reader.tokens().size()) return std::nullopt;
  name->use = Mention::Use::literal;
  return name;
}

}  // namespace

std::vector<WrittenName> names_in(std::string_view text, bool quoted_identifier) {
  const Reader reader(text, quoted_identifier);
  const Tokens& tokens = reader.tokens();
  std::vector<WrittenName> names;
  for (std::size_t at = 0; at < tokens.size(); at++) {
    const std::size_t before = at - 1;  // Before the first token it wraps around, and so is past the last one too.
    const bool is_argument = tokens[at].word == "'" && is_word(tokens, before, "(");
    std::optional<WrittenName> name = is_argument ? name_in_literal(tokens[at].span.in(text)) : reader.name_from(at);
    if (!name) continue;
    const bool is_table = is_word(tokens, before, "table") || is_word(tokens, before, "references");
    if (!is_argument && !is_table && is_word(tokens, at + 1, "(")) name->use = Mention::Use::call;
    names.push_back(std::move(*name));
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Call find_call(std::string_view body, const QualifiedName& physical) {
  Call found = core::find_call(body, physical);
  std::string plain(body);
  std::erase_if(plain, [](char c) { return c == '[' || c == ']'; });
  // The prefix ends at one of the underscores, if there is a prefix.
  for (std::size_t start = 0; start < physical.schema.size() && found != Call::qualified;) {
    found = std::max(found, core::find_call(plain, {physical.schema.substr(start), physical.name}));
    start = std::min(physical.schema.find('_', start), physical.schema.size()) + 1;
  }
  return found;
}

}  // namespace ddlrepl::core::tsql
