#include <catch2/catch.hpp>

#include "cli/diff/ignore.hpp"

using ddlrepl::cli::diff::IgnorePatterns;

TEST_CASE("an object can be ignored by any of the ways in which people name it") {
  for (const char* pattern :
       {"shop.f(integer[])", "shop.f", "F", " function f\n", "\"Shop\".*", "shop", "function *"}) {
    CAPTURE(pattern);
    CHECK(IgnorePatterns({pattern}).matches("function", "\"Shop\".f(integer[])", "\"Shop\"", ""));
  }
  for (const char* pattern : {"audit", "trigger audit", "orders", "table public.orders"}) {
    CAPTURE(pattern);
    CHECK(IgnorePatterns({pattern}).matches("trigger", "audit on public.orders", "public", "public.orders"));
  }
}

TEST_CASE("a pattern leaves other objects alone") {
  for (const char* pattern : {"", " ", "order", "view orders", "shop.orders", "orders.id", "index *"}) {
    CAPTURE(pattern);
    CHECK_FALSE(IgnorePatterns({pattern}).matches("table", "public.orders", "public", "public.orders"));
  }
}
