#include "core/table_rows.hpp"

#include <catch2/catch.hpp>

#include "core/formats.hpp"
#include "core/replay_plan.hpp"

using namespace ddlrepl::core;

TEST_CASE("values are written as COPY reads them, and come back the same") {
  const std::vector<std::optional<std::string>> values{"plain", "", std::nullopt, "a\tb\r\n", "\\N", "\\."};
  std::string text;
  for (std::size_t i = 0; i < values.size(); i++) {
    append_copy_value(text, values[i]);
    text += i % 3 == 2 ? '\n' : '\t';
  }
  CHECK(text == "plain\t\t\\N\na\\tb\\r\\n\t\\\\N\t\\\\.\n");
  const CopyValues found = split_copy_text(text, 3);
  CHECK(found.rows == 2);
  REQUIRE(found.values.size() == values.size());
  for (std::size_t i = 0; i < values.size(); i++)
    CHECK((found.values[i] == nullptr ? std::nullopt : std::optional<std::string>(found.values[i])) == values[i]);
}

TEST_CASE("rows without columns are counted") {
  std::string text = "\n\n\n";
  CHECK(split_copy_text(text, 0).rows == 3);
}

TEST_CASE("a row that does not fit its columns is refused") {
  std::string text = GENERATE("a\n", "a\tb\tc\n", "a\tb", "a\tb\\\n", "a\t\\Nb\n", "a\t\\q\n", "\n");
  CHECK_THROWS_AS(split_copy_text(text, 2), Malformed);
}

TEST_CASE("a batch is taken once, and only when it is whole") {
  RowBatches batches;
  const TableRows first{.columns = {"a", "b"}, .text = "1\t", .batch = 5, .goes_on = true};
  const TableRows last{.columns = {"a", "b"}, .text = "2\n", .batch = 5, .piece = 1};
  CHECK_FALSE(batches.take(first));
  CHECK_FALSE(batches.take(first));
  CHECK(batches.is_inside_batch());
  CHECK(batches.take(last) == "1\t2\n");
  CHECK_FALSE(batches.take({.columns = {"b", "a"}, .text = "2\t1\n", .batch = 5}));
  CHECK_THROWS_AS(batches.take({.columns = {"a"}, .text = "1\n", .batch = 5}), Malformed);
  CHECK(batches.take({.columns = {"a"}, .text = "3\n", .batch = 6}) == "3\n");
  CHECK_THROWS_AS(batches.take(last), Malformed);
}

TEST_CASE("rows are stored by the subscribers of their publications alone, and are not logged") {
  Event event{.context = {.publications = {"a"}, .body = TableRows{.table = {"s", "t"}, .text = "\n", .batch = 1}}};
  event.context = decode(encode(event.context), kOwnTag);
  const ReplayPlan plan = plan_replay(event, {.publications = {"a", "b"}});
  REQUIRE(plan.steps.size() == 1);
  CHECK(std::holds_alternative<step::StoreTableRows>(plan.steps.front()));
  CHECK(plan.outcome.empty());
  CHECK(plan_replay(event, {.publications = {"b"}}).steps.empty());
}
