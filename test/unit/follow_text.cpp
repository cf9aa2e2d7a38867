#include <catch2/catch.hpp>

#include "cli/follow/column_text.hpp"
#include "cli/follow/messages.hpp"
#include "cli/follow/renamer.hpp"

using namespace ddlrepl::cli::follow;
using namespace std::string_literals;

namespace {

std::string renamed(const std::string& sql) {
  Renamer renamer;
  renamer.names.add(Renamer::Kind::schema, "sales", "eu");
  renamer.names.add(Renamer::Kind::role, "postgres", "admin");
  renamer.spellings["eu"] = "eu";
  renamer.extension_objects["sales"] = {"citext"};
  renamer.has_object = [](const ddlrepl::core::QualifiedName& name) { return name.name == "sales"; };
  return renamer.statement(SqlWords(sql));
}

}  // namespace

TEST_CASE("a follower maps names, and leaves strings and columns alone") {
  CHECK(renamed("CREATE VIEW Sales . v AS SELECT 'sales.t', $$sales.t$$ FROM \"sales\".t") ==
        "CREATE VIEW eu . v AS SELECT 'sales.t', $$sales.t$$ FROM eu.t");
  CHECK(renamed("CREATE VIEW v AS SELECT sales.id FROM sales.sales") ==
        "CREATE VIEW v AS SELECT sales.id FROM eu.sales");
  CHECK(renamed("ALTER TABLE t ADD sales sales.citext DEFAULT nextval('sales.s')") ==
        "ALTER TABLE t ADD sales sales.citext DEFAULT nextval('eu.s')");
  CHECK(renamed("GRANT USAGE ON SCHEMA hr, sales TO bob, postgres") ==
        "GRANT USAGE ON SCHEMA hr, eu TO bob, \"admin\"");
  CHECK(renamed("ALTER TABLE t RENAME owner TO postgres") == "ALTER TABLE t RENAME owner TO postgres");
}

TEST_CASE("a script is split where the server would end a statement") {
  CHECK(split_statements(
            "-- a;\nSELECT ';'; CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;"
            "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)")
            .size() == 3);
}

TEST_CASE("the default of a new column ends at its next constraint") {
  const SqlWords words(
      "ALTER TABLE t ADD a bool DEFAULT 1 IS DISTINCT FROM NULL NOT NULL, ADD CHECK (true), ADD COLUMN \"B\" int");
  const std::vector<AddedColumn> columns = added_columns(words, AlterTable(words));
  REQUIRE(columns.size() == 2);
  CHECK(words.written(columns[0].default_value.value()) == "1 IS DISTINCT FROM NULL");
  CHECK(columns[1].name == "B");
  CHECK(!columns[1].default_value);
}

TEST_CASE("a row of the stream has values, nulls and unchanged values") {
  const std::string sent = 'w' + std::string(24, '\0') + "U\0\0\0\7N\0\3t\0\0\0\2hinu"s;
  std::string data = sent;
  const Message message = parse_message(data.data(), data.size());
  CHECK(message.table == 7);
  REQUIRE(message.new_row.size() == 3);
  CHECK(message.new_row[0] == "hi"s);
  CHECK((message.new_row[1] == nullptr && message.new_row[2] == kUnchanged));
  for (std::size_t size = 0; size < sent.size(); size++) {
    data = sent;
    CHECK_THROWS(parse_message(data.data(), size));
  }
  CHECK(to_text(lsn_in("1A/2B")) == "1A/2B");
}
