#include "core/sql_text.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "core/tsql_text.hpp"

using namespace ddlrepl::core;

namespace {

std::string cut(const std::string& source, int location, int length) {
  const Span span = statement_span(source, location, length);
  return source.substr(span.begin, span.end - span.begin);
}

}  // namespace

TEST_CASE("a statement is cut out of its query string") {
  CHECK(cut("SELECT 1; DROP TABLE t ;\n SELECT 2", 9, 14) == "DROP TABLE t");
  CHECK(cut("SELECT 1; DROP TABLE t;", 9, 0) == "DROP TABLE t");
  CHECK(cut(" DROP TABLE t\n", -1, 3) == "DROP TABLE t");
  CHECK(cut("short", 2, 100) == "ort");
  CHECK(cut("short", 100, 1).empty());
}

TEST_CASE("tokens are found by word, by place and by parenthesis") {
  const Tokens tokens = tsql::scan("a (b (c)) (d");
  CHECK(find_word(tokens, "c") == 4);
  CHECK(find_word(tokens, "a", 1) == tokens.size());
  CHECK(token_at(tokens, 1) == 1);
  CHECK(closing_parenthesis(tokens, 0) == 6);
  CHECK(closing_parenthesis(tokens, 7) == tokens.size());
}

TEST_CASE("edits that overlap or lie outside are refused") {
  CHECK_THROWS_AS(edited("abcd", {{{0, 2}, ""}, {{1, 3}, ""}}), std::out_of_range);
  CHECK_THROWS_AS(edited("abcd", {{{3, 5}, ""}}), std::out_of_range);
}

TEST_CASE("edits have the same result in any order") {
  std::mt19937 random(GENERATE(range(0, 100)));
  const std::string text = "0123456789abcdefghij";
  std::vector<Edit> edits;
  std::string expected;
  for (std::size_t at = 0; at < text.size(); at += 2) {
    const bool edit = random() % 2 == 0;
    if (edit) edits.push_back({{at, at + 2}, std::string(random() % 4, '*')});
    expected += edit ? edits.back().text : text.substr(at, 2);
  }
  std::shuffle(edits.begin(), edits.end(), random);
  CHECK(edited(text, edits) == expected);
}

TEST_CASE("every password of a T-SQL login is replaced") {
  CHECK(tsql::with_password("ALTER LOGIN [o'k] /* ' /* ' */ */ WITH PASSWORD = N'a''b' OLD_PASSWORD='c' -- '", "v'",
                            true) ==
        "ALTER LOGIN [o'k] /* ' /* ' */ */ WITH PASSWORD = 'v''' OLD_PASSWORD='********' -- '");
  CHECK(tsql::with_password(R"(CREATE LOGIN "n" WITH PASSWORD = 'a')", "v", true) ==
        R"(CREATE LOGIN "n" WITH PASSWORD = 'v')");
  CHECK(tsql::with_password(R"(CREATE LOGIN n WITH PASSWORD = "a")", "v", false) ==
        "CREATE LOGIN n WITH PASSWORD = 'v'");
}

TEST_CASE("DROP INDEX is shown as T-SQL") {
  CHECK(tsql::drop_index_as_written("DROP INDEX i ON [a b] SCHEMA s") == "DROP INDEX i ON s.[a b]");
  CHECK(tsql::drop_index_as_written("DROP INDEX i ON t") == "DROP INDEX i ON t");
}

TEST_CASE("a quoted T-SQL name or string is one token, and any text can be scanned") {
  std::mt19937 random(GENERATE(range(0, 300)));
  const std::string alphabet = "'\"[]-/*nN \né";
  std::string text;
  for (auto i = random() % 12; i > 0; i--) text += alphabet[random() % alphabet.size()];
  CHECK(tsql::scan(tsql::identifier(text) + ' ' + tsql::literal(text)).size() == 2);
  std::size_t done = 0;
  for (const Token& token : tsql::scan(text)) {
    CHECK((done <= token.span.begin && token.span.begin < token.span.end && token.span.end <= text.size()));
    done = token.span.end;
  }
}
