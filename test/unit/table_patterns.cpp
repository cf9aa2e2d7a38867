#include "core/table_patterns.hpp"

#include <catch2/catch.hpp>

using ddlrepl::core::TablePatterns;

TEST_CASE("a table list matches names and stars") {
  const auto list = TablePatterns::parse(" public.orders, audit.*,*.log ");
  REQUIRE(list);
  CHECK(list->contains("public", "orders"));
  CHECK(list->contains("audit", "anything"));
  CHECK(list->contains("other", "log"));
  CHECK_FALSE(list->contains("public", "Orders"));
  CHECK_FALSE(list->contains("other", "orders"));
}

TEST_CASE("a backslash in a table list makes a character literal") {
  const auto list = TablePatterns::parse(R"(a\.b.c\ d\,e, s.\*)");
  REQUIRE(list);
  CHECK(list->contains("a.b", "c d,e"));
  CHECK(list->contains("s", "*"));
  CHECK_FALSE(list->contains("s", "t"));
}

TEST_CASE("a malformed table list is refused") {
  const char* text = GENERATE("", "orders", "a.", ".b", "a.b,", "a.b.c", "a.b c.d", "a.b*", "a.*b", "a.b\\");
  CHECK_FALSE(TablePatterns::parse(text));
}
