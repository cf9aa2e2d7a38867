#include "core/sql_names.hpp"

#include <algorithm>
#include <catch2/catch.hpp>

#include "core/tsql_names.hpp"

using namespace ddlrepl::core;

namespace {

using Use = Mention::Use;

// The tokens of these texts are separated by single spaces.
std::vector<Mention> mentions_of(const std::string& text) {
  Tokens tokens;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(' ', begin), text.size());
    tokens.push_back({{begin, end}, text.substr(begin, end - begin)});
    begin = end + 1;
  }
  return mentions_in(text, tokens);
}

}  // namespace

TEST_CASE("names are read as the server reads them") {
  CHECK(mentions_of("Orders orders 12") == std::vector<Mention>{{"", "orders"}});
  CHECK(mentions_of(R"("My""Schema" . T)") == std::vector<Mention>{{"My\"Schema", "t"}});
  CHECK(mentions_of("").empty());
}

TEST_CASE("a name's surroundings say what it may be") {
  CHECK(mentions_of("s . f ( 'S.q' )") == std::vector<Mention>{{"s", "f", Use::call}, {"s", "q", Use::literal}});
  CHECK(mentions_of("'q' , 'no'").empty());
  CHECK(mentions_of("<=>") == std::vector<Mention>{{"", "<=>", Use::operator_}});
  CHECK(mentions_of("collate s . c").back() == Mention{"s", "c", Use::collation});
}

TEST_CASE("a table's name before its columns is no call") {
  const auto use_of_t = [](const std::string& text) {
    const std::vector<Mention> mentions = mentions_of(text);
    return std::ranges::find(mentions, "t", &Mention::name)->use;
  };
  CHECK(use_of_t("create table s . t (") == Use::plain);
  CHECK(use_of_t("create table if not exists t (") == Use::plain);
  CHECK(use_of_t("references t (") == Use::plain);
  CHECK(use_of_t("drop function if exists t (") == Use::call);
  CHECK(use_of_t("t (") == Use::call);
}

TEST_CASE("a call is found in a body") {
  CHECK(find_call("RETURN F (1)", {"s", "f"}) == Call::bare);
  CHECK(find_call("f(1) + \"s\" . f(2)", {"s", "f"}) == Call::qualified);
  CHECK(find_call("others.f(1) + if(2) + f", {"s", "f"}) == Call::none);
}

TEST_CASE("T-SQL's names have up to three parts, in any kind of quotes") {
  using Names = std::vector<tsql::WrittenName>;
  CHECK(tsql::names_in("Shop . [a]]b].\"F\" (@x, 1) -- no", true) == Names{{"shop", "a]b", "F", Use::call}});
  CHECK(tsql::names_in("shop..t, #t, \"text\", t.*", false) == Names{{"shop", "", "t"}});
  CHECK(tsql::names_in("(N'[s].q') ('two words') 'x' ('') [", true) == Names{{"", "s", "q", Use::literal}});
  CHECK(tsql::names_in("TABLE t (", true) == Names{{"", "", "t"}, {"", "", "table"}});
}

TEST_CASE("a T-SQL body calls a function by its logical name") {
  CHECK(tsql::find_call("RETURN [My_Dbo].[F] (1)", {"my_shop_my_dbo", "f"}) == Call::qualified);
  CHECK(tsql::find_call("RETURN dbo.f(1)", {"dbo", "f"}) == Call::qualified);
  CHECK(tsql::find_call("RETURN other.f(1)", {"shop_dbo", "f"}) == Call::none);
}
