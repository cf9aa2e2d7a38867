#include "core/newer_sql.hpp"

#include <catch2/catch.hpp>

#include "core/tsql_text.hpp"

using namespace ddlrepl::core;

namespace {

// T-SQL's scanner needs no server, and cuts these statements as PostgreSQL's does.
Strings unknown(int major, const std::string& text) {
  return unknown_to({.major = major, .lacks = {"uuidv7/0", "random/2", "pg_stat_io"}}, text, tsql::scan(text));
}

}  // namespace

TEST_CASE("a function is unknown by its name and its number of arguments") {
  CHECK(unknown(15, "ALTER TABLE t ADD u uuid DEFAULT UUIDv7 ( )") == Strings{"uuidv7()"});
  CHECK(unknown(15, "CHECK (pg_catalog.random(least(1, 2), 3) > random())") == Strings{"random()"});
  CHECK(unknown(15, "CHECK (random() > mine.uuidv7() + uuidv7)").empty());
}

TEST_CASE("other names and phrases are unknown outside strings") {
  CHECK(unknown(15, "CREATE VIEW v AS TABLE pg_stat_io") == Strings{"pg_stat_io"});
  CHECK(unknown(14, "UNIQUE nulls\n not  Distinct (a)") == Strings{"NULLS NOT DISTINCT"});
  CHECK(unknown(15, "UNIQUE NULLS NOT DISTINCT (a)").empty());
  CHECK(unknown(14, "COMMENT ON TABLE t IS ' NULLS NOT DISTINCT pg_stat_io '").empty());
}

TEST_CASE("a generated column is virtual unless it says otherwise") {
  CHECK(unknown(17, "b int GENERATED ALWAYS AS ((a + 1) * 2), c int") == Strings{"virtual generated columns"});
  CHECK(unknown(17, "b int GENERATED ALWAYS AS ((a + 1) * 2) STORED").empty());
  CHECK(unknown(17, "b int GENERATED ALWAYS AS IDENTITY (START 2)").empty());
}
